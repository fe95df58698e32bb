// The sources pass in chunks, which bounds the memory that their copies take and the time of one
// launch. Few targets cannot keep a device busy, so a chunk is cut into slices, whose sums are then
// added in a fixed order.

#include "fmm/sums/all_pairs.hpp"

#include <algorithm>

#include "core/arithmetic.hpp"
#include "core/interrupt.hpp"
#include "fmm/sums/all_pairs_steps.hpp"

namespace farfold::detail {
namespace {

constexpr const char* what = "the direct sum";

struct Tuning {
  std::int64_t most_chunk, least_slice, busy_groups;
  double most_work;  ///< between two chances to interrupt

  /// With `squares` each slice is one draw of the signs, so many of them steady the estimate.
  [[nodiscard]] std::int64_t slices(std::int64_t sources, std::int64_t blocks, bool squares) const {
    const std::int64_t least = std::min<std::int64_t>(sources, squares ? 64 : 1);
    return std::min(ceil_div(busy_groups, blocks), std::max(ceil_div(sources, least_slice), least));
  }
};
constexpr Tuning on_a_cpu = {1 << 17, 1024, 4096, 5e8};
constexpr Tuning on_a_gpu = {1 << 20, 64, 4096, long_work};
/// Sources or targets that are too many for a warp to prepare.
constexpr std::int64_t long_slice = 4096;

/// Whether a job can read the inputs where they are.
bool are_packed(const SourceValues& inputs) {
  const ValueArray& charges = inputs.charges;
  return inputs.order == nullptr && inputs.dipoles.first == nullptr && charges.first != nullptr &&
         !charges.is_float && charges.item_step == inputs.components;
}

}  // namespace

std::size_t all_pairs_bytes(const Device& device, PointArray sources, int inputs,
                            std::int64_t targets, int values) {
  const Tuning tuning = device.is_cuda() ? on_a_gpu : on_a_cpu;
  const std::int64_t chunk = std::min(sources.size, tuning.most_chunk);
  const std::int64_t sums = std::min(tuning.slices(sources.size, 1, true) * targets,
                                     tuning.busy_groups * max_group_targets + targets);
  return sizeof(double) * (chunk * (inputs + (sources.is_float ? 3 : 0)) + sums * values) +
         (sizeof(TargetGroup) + 2 * sizeof(SourceRun)) * sums / max_group_targets;
}

void combine_all_pairs(Workspace& workspace, const NearField& near, const DirectProblem& problem,
                       const Lattice& lattice, Combination combination, double* fields) {
  const Device& device = workspace.device();
  const Stream stream = workspace.stream();
  const std::int64_t total = problem.sources.size;
  const std::int64_t targets = problem.target_count;
  const std::int64_t length = targets * problem.values;
  if (targets == 0) return;
  if (total == 0) return workspace.fill(fields, length, 0);

  const Tuning tuning = device.is_cuda() ? on_a_gpu : on_a_cpu;
  const auto affordable = static_cast<std::int64_t>(
      tuning.most_work / near.pair_cost(problem.shape) / static_cast<double>(targets));
  const bool squares = combination == Combination::root_sum_square;
  const bool widens = problem.sources.is_float;
  const bool packs = squares || !are_packed(problem.inputs);
  const std::int64_t chunk = std::min({total, std::max(affordable, tuning.least_slice),
                                       widens || packs ? tuning.most_chunk : total});
  // A job takes the image that is nearest to a group's first target.
  const Point period = lattice.is_aligned ? lattice.lengths() : Point{};
  const int block_size = period == Point{} ? max_group_targets : 1;
  const std::int64_t blocks = ceil_div(targets, block_size);
  const auto slices_of = [&](std::int64_t count) {
    return tuning.slices(count, blocks, squares || !lattice.is_aligned);
  };
  const int inputs = problem.inputs.components * problem.shape.inputs();

  const Workspace::Frame frame(workspace);
  const std::int64_t most_slices = slices_of(chunk);
  auto* const partial = workspace.take<double>(most_slices * length, what);
  const std::int64_t copies = lattice.is_aligned ? 1 : most_slices;
  PrepareSlices step{
      .sources = problem.sources,
      .values = problem.inputs,
      .inputs = inputs,
      .random_signs = squares,
      .targets = problem.targets,
      .target_count = targets,
      .blocks = blocks,
      .block_size = block_size,
      .lattice = lattice,
      .own_sources = problem.own_sources,
      .cores = problem.cores,
      .widened = workspace.take<Point>(widens ? chunk : 0, what),
      .charges = workspace.take<double>(packs ? chunk * inputs : 0, what),
      .images = workspace.take<Point>(lattice.is_aligned ? 0 : copies * targets, what),
      .image_cores = workspace.take<double>(
          lattice.is_aligned || problem.cores == nullptr ? 0 : copies * targets, what),
      .runs = workspace.take<SourceRun>(2 * most_slices, what),
      .groups = workspace.take<TargetGroup>(most_slices * blocks, what),
      .own_in_chunk =
          workspace.take<std::int32_t>(problem.exclude_self ? copies * targets : 0, what)};
  for (; step.first < total; step.first += chunk) {
    if (step.first != 0 && affordable < 8 * chunk) workspace.wait();
    const ProgressPart part(step.first, chunk, total);
    check_interrupt();
    step.count = std::min(chunk, total - step.first);
    step.slices = slices_of(step.count);
    if (std::max(step.count / step.slices, targets) > long_slice) {
      for_each_row(device, step.slices, PrepareLongSlices{step}, stream);
    } else {
      for_each_row(device, step.slices, step, stream);
    }
    near.run(
        {.precision = Precision::full,
         .shape = problem.shape,
         .sources =
             widens ? step.widened : static_cast<const Point*>(problem.sources.first) + step.first,
         .charges = packs ? step.charges : problem.inputs.charges.as<double>().at(step.first, 0),
         .targets = lattice.is_aligned ? problem.targets : step.images,
         .runs = step.runs,
         .groups = step.groups,
         .group_count = static_cast<std::int32_t>(step.slices * blocks),
         .fields = partial,
         .exclude_self = problem.exclude_self,
         .own_sources = step.own_in_chunk,
         .period = {period[0], period[1], period[2]},
         .target_cores = lattice.is_aligned ? problem.cores : step.image_cores},
        stream);
    combine_slices(device, {partial, step.slices, length, squares, step.first == 0, fields},
                   stream);
  }
}

}  // namespace farfold::detail

// The sources pass in chunks, and each chunk is cut into slices, as in fmm/sums/all_pairs.cpp. A
// chunk adds to the short range at every target and to the structure factor of every mode.

#include "fmm/sums/ewald_sum.hpp"

#include <algorithm>
#include <cmath>
#include <concepts>

#include "core/arithmetic.hpp"
#include "core/fail.hpp"
#include "core/interrupt.hpp"
#include "fmm/sums/all_pairs_steps.hpp"
#include "fmm/sums/ewald_virial.hpp"
#include "fmm/sums/rough_sum.hpp"

namespace farfold::detail {
namespace {

constexpr const char* what = "Ewald's sum";
/// Values of targets that keep a GPU busy with a thread each.
constexpr std::int64_t many_values = 1 << 15;

template <class Sum>
void sweep_pairs(const Workspace& workspace, const ShortRangeJob& job, const SmoothPart& smooth,
                 std::int64_t sources) {
  const int team = workspace.device().is_cuda() && sources > few_sources ? 32 : 1;
  sweep<double>(workspace.device(), job.slices * job.target_count * team,
                ShortRangeStep<Sum>{job, team, smooth}, workspace.stream());
}

void require_modes(const EwaldSum::Plan& plan) {
  if (std::isfinite(plan.cost)) return;
  fail(ErrorCode::unsupported, "the periods and the points' reach along the open axes differ ",
       "too much for an exact periodic sum");
}

/// The sources' half of one sum.
template <class Real>
class SourcePass {
 public:
  SourcePass(Workspace& workspace, const EwaldTuning& tuning, const DirectProblem& problem,
             const EwaldLayout& layout)
      : workspace_(workspace), tuning_(tuning), problem_(problem), layout_(layout) {
    const auto affordable = static_cast<std::int64_t>(
        std::clamp<double>(tuning.most_work / layout.cost_a_source, granule,
                           (layout.in_float ? 4 : 1) * tuning.most_chunk));
    most_ = ceil_div(problem.sources.size, ceil_div(problem.sources.size, affordable));
  }

  /// Of a chunk, for work that has so many rows a slice.
  [[nodiscard]] int slices_for(std::int64_t rows) const {
    return static_cast<int>(std::clamp<std::int64_t>(tuning_.busy_rows / rows, 1,
                                                     ceil_div(most_, tuning_.least_slice)));
  }

  void pause() const {
    if (layout_.cost > tuning_.most_work) workspace_.wait();
    check_interrupt();
  }

  /// Calls `take(chunk)` for each, and returns the structure factors, which are in the workspace.
  template <class Take>
  EwaldSpectrum run(const Take& take) const {
    const Device& device = workspace_.device();
    const Stream stream = workspace_.stream();
    EwaldSpectrum spectrum = layout_.spectrum;
    const ModeGrid& grid = spectrum.grid;
    const std::int64_t total = problem_.sources.size;
    const int inputs = problem_.inputs.components * problem_.shape.inputs();
    const int columns = SourceChunk<Real>::first_input + inputs;
    SourceChunk<Real> chunk{
        workspace_.take<Real>(ceil_div(most_, granule) * granule * columns, what), columns, 0,
        true};
    const std::int64_t rows = std::int64_t{inputs} * grid.tile_count();
    const std::int64_t length = inputs * spectrum.stride();
    const int slices = slices_for(rows);
    auto* const factors = workspace_.take<double>(slices * length, what);
    auto* const counts = workspace_.take<bool>(grid.tile_count(), what);
    for (std::int64_t first = 0; first < total; first += most_) {
      chunk.size = static_cast<int>(std::min(most_, total - first));
      chunk.is_first = first == 0;
      // The sources count as the first half of the work, and the targets as the second.
      const ProgressPart part(first, chunk.size, 2 * total);
      sweep<Real>(device, chunk.granules(),
                  FillChunk<Real>{problem_.inputs, layout_.pairs.sources, first, 1 / layout_.cutoff,
                                  grid, chunk},
                  stream);
      sweep<Real>(device, slices * rows,
                  SumModes<Real>{chunk, slices, inputs, grid, factors, counts}, stream);
      take(chunk);
      pause();
    }
    // Into the first slice.
    if (slices != 1) {
      for_each_row(device, length, CombineSlices{factors, slices, length, false, true, factors},
                   stream);
    }
    spectrum.counts = counts;
    spectrum.factors = factors;
    return spectrum;
  }

 private:
  Workspace& workspace_;
  const EwaldTuning& tuning_;
  const DirectProblem& problem_;
  const EwaldLayout& layout_;
  std::int64_t most_;  ///< sources in a chunk
};

}  // namespace

EwaldSum::EwaldSum(const Device& device, const KernelShape& kernel)
    : tuning_(ewald_tuning(device)),
      on_cuda_(device.is_cuda()),
      components_(kernel.sources),
      kappa_(kernel.kappa) {}

EwaldSum::Plan EwaldSum::plan(const DirectProblem& problem, const Layers& layers,
                              const std::vector<PairSet>& sets, double accuracy) const {
  Plan plan;
  for (const PairSet& pairs : sets) {
    plan.layouts.push_back(
        lay_out_ewald(tuning_, components_, kappa_, problem, layers, pairs, accuracy));
    plan.cost += plan.layouts.back().cost;
  }
  return plan;
}

SmoothPart EwaldSum::smooth(const Split& split, int orders, int most_terms) const {
  const std::scoped_lock lock(mutex_);
  return smooth_parts_.get(key_of(split.band, split.kappa, orders, most_terms),
                           [&] { return smooth_part(split, orders, most_terms); });
}

ShortRangeJob EwaldSum::short_range(const DirectProblem& problem, const Layers& layers,
                                    const EwaldLayout& layout) {
  ShortRangeJob job{};

  job.targets = problem.targets;
  job.target_count = problem.target_count;
  job.selection = layout.pairs.targets;
  job.cores = problem.cores;
  job.dipoles = problem.shape.dipoles;
  job.kappa = layout.spectrum.grid.split.kappa;
  job.inverse_cutoff = 1 / layout.cutoff;
  for (int layer = 0; layer < 3; ++layer) {
    const double unit = layers.repeats(layer) ? layers.heights[layer] : layout.cutoff;
    job.layers[layer] = {layers.vector(layer),
                         scaled(layers.normals[layer], 1 / unit),
                         unit / layout.cutoff,
                         layout.cutoff / unit,
                         layers.repeats(layer) ? 1.0 : 0.0,
                         static_cast<int>(layout.images[layer])};
  }
  job.thinning = layout.thinning;

  return job;
}

template <class Real>
void EwaldSum::run_in(Workspace& workspace, const DirectProblem& problem, const Layers& layers,
                      const EwaldLayout& layout, double* fields) const {
  constexpr bool in_float = std::same_as<Real, float>;
  const Device& device = workspace.device();
  const Stream stream = workspace.stream();
  const DirectShape& shape = problem.shape;
  const std::int64_t length = problem.target_count * problem.values;

  const Workspace::Frame frame(workspace);
  const SourcePass<Real> pass(workspace, tuning_, problem, layout);
  ShortRangeJob pairs = in_float ? ShortRangeJob{} : short_range(problem, layers, layout);
  pairs.slices = in_float ? 1 : pass.slices_for(std::llround(layout.pairs.target_count));
  const bool is_alone = layout.pairs.targets.side == Selection::Side::both && !layout.pairs.adds;
  pairs.partial = pairs.slices == 1 && is_alone && !in_float
                      ? fields
                      : workspace.take<double>(pairs.slices * length, what);
  auto* const coefficients =
      workspace.take<double>(problem.values * layout.spectrum.stride(), what);
  const EwaldSpectrum spectrum = pass.run([&]([[maybe_unused]] const SourceChunk<Real>& chunk) {
    if constexpr (!in_float) {
      if (chunk.is_first) problem.await_targets(stream);
      pairs.chunk = chunk;
      with_short_range(components_, shape.derivatives, [&]<class Sum>(std::type_identity<Sum>) {
        sweep_pairs<Sum>(workspace, pairs, smooth(layout.spectrum.grid.split, layout.orders),
                         problem.sources.size);
      });
    }
  });
  if constexpr (in_float) {
    const RoughShortRange range{
        layers, layout.multiples, layout.cutoff,
        smooth(layout.spectrum.grid.split, layout.orders, RoughShortRange::terms)};
    sum_roughly(workspace, problem, &range,
                problem.drawing != nullptr ? problem.drawing->stream() : stream, pairs.partial);
  }
  for_each_row(device, spectrum.stride() / 8,
               WeighModes{spectrum, components_, shape.dipoles, shape.derivatives, coefficients},
               stream);
  if (in_float) problem.await_targets(stream);

  FinishEwald finish{spectrum.grid,  problem.targets, problem.target_count, layout.pairs.targets,
                     problem.values, shape.outputs(), spectrum.counts,      coefficients,
                     pairs.partial,  pairs.slices,    1 / layout.cutoff,    layout.pairs.adds,
                     fields};
  const int block = on_cuda_ ? 1 : FinishEwald::cpu_block;
  const std::int64_t rows = ceil_div(problem.target_count, block) * problem.values;
  const auto batch = static_cast<std::int64_t>(tuning_.most_work / layout.cost_a_value / block) + 1;
  for (; finish.first_row < rows; finish.first_row += batch) {
    const ProgressPart part(rows + finish.first_row, batch, 2 * rows);
    if (finish.first_row != 0) pass.pause();
    const std::int64_t count = std::min(batch, rows - finish.first_row);
    if (count < many_values || !on_cuda_) {
      sweep<double>(device, count, finish, stream);
    } else {
      for_each_row(device, count, FinishManyTargets{finish}, stream);
    }
  }
}

void EwaldSum::run(Workspace& workspace, const DirectProblem& problem, const Layers& layers,
                   const Plan& plan, double* fields) const {
  require_modes(plan);
  for (int index = 0; const EwaldLayout& layout : plan.layouts) {
    const ProgressPart part(index++, 1, std::ssize(plan.layouts));
    if (layout.in_float) {
      run_in<float>(workspace, problem, layers, layout, fields);
    } else {
      run_in<double>(workspace, problem, layers, layout, fields);
    }
  }
}

void EwaldSum::virial(Workspace& workspace, const DirectProblem& problem, const Layers& layers,
                      const Plan& plan, double* nine) const {
  require_modes(plan);
  const EwaldLayout& layout = plan.layouts.front();
  const std::int64_t points = problem.target_count;
  const Workspace::Frame frame(workspace);
  const SourcePass<double> pass(workspace, tuning_, problem, layout);
  ShortRangeJob pairs = short_range(problem, layers, layout);
  pairs.slices = pass.slices_for(points);
  pairs.partial = workspace.take<double>(pairs.slices * points * virial_entries, what);
  const EwaldSpectrum spectrum = pass.run([&](const SourceChunk<double>& chunk) {
    pairs.chunk = chunk;
    sweep_pairs<SumShortVirial>(workspace, pairs, smooth(layout.spectrum.grid.split, layout.orders),
                                points);
  });
  const std::int64_t waves = spectrum.stride() / 2;
  auto* const terms = workspace.take<double>(waves * virial_entries, what);
  for_each_row(workspace.device(), waves, WeighVirial{spectrum, terms}, workspace.stream());
  for_each_row(workspace.device(), virial_entries,
               FinishEwaldVirial{problem.inputs, points, pairs.slices, waves, pairs.partial, terms,
                                 1 / layout.cutoff, nine},
               workspace.stream());
}

}  // namespace farfold::detail

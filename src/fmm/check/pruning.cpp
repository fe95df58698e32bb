// Sources and targets are cut into blocks along the curve. Each block of targets drops the blocks
// of sources with the smallest bounds, for as long as those add up to less than its allowance.

#include "fmm/check/pruning.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/arithmetic.hpp"
#include "core/interrupt.hpp"
#include "fmm/check/pruning_steps.hpp"
#include "m2l/norm.hpp"
#include "operators/parallel.hpp"
#include "tree/morton.hpp"

namespace farfold::detail {
namespace {

constexpr const char* what = "the direct sum";
constexpr std::int64_t most_blocks = 4096;
/// The groups that keep a GPU busy, and the pairs of a launch that takes a tenth of a second.
constexpr std::int64_t busy_groups = 2048;
constexpr double launch_cost = 5e10;

Point gap_between(const PointBlock& a, const PointBlock& b) {
  Point gap{};
  for (int axis = 0; axis < 3; ++axis) {
    gap[axis] = std::max({0.0, a.low[axis] - b.high[axis], b.low[axis] - a.high[axis]});
  }
  return gap;
}

/// The most that a unit charge or dipole adds to a target from a distance on, over what the target
/// may lose. It's sampled through the direct interaction, along rays in many directions.
class Envelope {
 public:
  /// `allowances` are a target's, for each field.
  Envelope(Workspace& workspace, const Call& call, double root_width,
           const std::array<double, field_count>& allowances)
      : farthest_(2 * root_width) {
    const Workspace::Frame frame(workspace);
    const Device& device = workspace.device();
    std::vector<Point> points = {{0, 0, 0}};
    for (int step = 0; step < steps; ++step) {
      for (int ray = 0; ray < rays; ++ray) points.push_back(on_ray(ray, distance(step)));
    }
    const Buffer<Point> places(device, points, what, workspace.stream());
    DirectProblem pair{{places.data(), false, 1},  {},           places.data() + 1,
                       std::int64_t{steps} * rays, call.shape(), call.values()};
    const int components = call.sources.components;
    std::vector<double> fields(pair.target_count * pair.values);
    auto* const on_device = workspace.take<double>(std::ssize(fields), what);
    const int values = pair.shape.inputs();
    const int outputs = pair.shape.outputs();
    for (int input = 0; input < components * values; ++input) {
      std::vector<double> unit(static_cast<std::size_t>(components) * values);
      unit[input] = 1;
      const Buffer<double> inputs(device, unit, what, workspace.stream());
      pair.inputs = SourceValues::packed(inputs.data(), components, pair.shape.dipoles);
      combine_all_pairs(workspace, call.near, pair, {}, Combination::sum, on_device);
      copy_bytes(device, fields.data(), on_device, fields.size() * sizeof(double),
                 workspace.stream());
      for (std::size_t i = 0; i < fields.size(); ++i) {
        const auto value = static_cast<int>(i % outputs);
        const int field = value < field_begin(1) ? 0 : value < field_begin(2) ? 1 : 2;
        const double share = std::abs(fields[i]) / allowances[field];
        double& bound = bounds_[i / pair.values / rays][input % values == 0 ? 0 : 1];
        bound = share < 1e300 ? std::max(bound, share) : 1e300;
      }
    }
    for (int step = 1; step < steps; ++step) {
      for (int kind = 0; kind < 2; ++kind) {
        bounds_[step][kind] = std::max(bounds_[step][kind], bounds_[step - 1][kind]);
      }
    }
  }

  [[nodiscard]] double operator()(const PointBlock& sources, const PointBlock& targets) const {
    double square = 0;
    for (const double gap : gap_between(sources, targets)) square += std::pow(gap / farthest_, 2);
    const double step = std::ceil(-std::log2(square) * steps_an_octave / 2);
    if (!(step < steps)) return std::numeric_limits<double>::infinity();
    const auto& [charge, dipole] = bounds_[std::max(static_cast<int>(step), 0)];
    return sources.strengths[0] * charge + sources.strengths[1] * dipole;
  }

 private:
  static constexpr int steps_an_octave = 32;
  static constexpr int steps = 20 * steps_an_octave;
  static constexpr int rays = 26;

  [[nodiscard]] double distance(int step) const {
    return farthest_ * std::exp2(-static_cast<double>(step) / steps_an_octave);
  }

  static Point on_ray(int ray, double length) {
    const int cell = ray < 13 ? ray : ray + 1;
    const std::array<int, 3> d = {cell / 9 - 1, cell / 3 % 3 - 1, cell % 3 - 1};
    const double factor = length / std::hypot(d[0], d[1], d[2]);
    return {factor * d[0], factor * d[1], factor * d[2]};
  }

  double farthest_;
  std::array<std::array<double, 2>, steps> bounds_{};  ///< [step][charge or dipole]
};

std::vector<PointBlock> bound_blocks(Workspace& workspace, BoundBlocks step) {
  std::vector<PointBlock> blocks(ceil_div(step.points.size, step.block_size));
  step.blocks = workspace.take<PointBlock>(std::ssize(blocks), what);
  for_each_row(workspace.device(), std::ssize(blocks), step, workspace.stream());
  copy_bytes(workspace.device(), blocks.data(), step.blocks, blocks.size() * sizeof(PointBlock),
             workspace.stream());
  return blocks;
}

/// The largest power of 2 such that the bounds below it add up to at most 1.
double cutoff_of(const std::vector<double>& bounds) {
  constexpr int octaves = 16;  // of which the last takes all smaller ones
  std::array<double, octaves> sums{};
  for (const double bound : bounds) {
    if (bound > 0 && bound < 1) sums[std::min(-1 - std::ilogb(bound), octaves - 1)] += bound;
  }
  int octave = octaves;
  for (double sum = 0; octave > 0 && sum + sums[octave - 1] <= 1;) sum += sums[--octave];
  return std::ldexp(1, -octave);
}

/// The blocks that may hold a source at distance zero from one of the targets. If the points are
/// all in the order of a `curve`, those share a stretch of it.
SourceRun touching_blocks(std::span<const PointBlock> sources, const PointBlock& targets,
                          const RootCube* curve) {
  const auto before = [&](const Point& a, const Point& b) {
    return precedes(curve->locate(a, levels_per_word), curve->locate(b, levels_per_word));
  };
  SourceRun run{0, 0};
  for (std::int32_t index = 0; index < std::ssize(sources); ++index) {
    const PointBlock& block = sources[index];
    if (gap_between(block, targets) != Point{}) continue;
    if (curve != nullptr &&
        (before(block.last, targets.first) || before(targets.last, block.first))) {
      continue;
    }
    run = {run.end == 0 ? index : run.begin, index + 1};
  }
  return run;
}

/// Runs of blocks, of which the first holds those that are kept of the `shared` ones.
std::vector<SourceRun> keep_blocks(std::span<const PointBlock> sources, const PointBlock& targets,
                                   SourceRun shared, const Envelope& envelope) {
  std::vector<double> bounds;
  for (const PointBlock& block : sources) bounds.push_back(envelope(block, targets));
  const double cutoff = cutoff_of(bounds);
  std::vector<SourceRun> runs;
  const auto keep = [&](std::int32_t begin, std::int32_t end, bool spans_gaps) {
    for (std::int32_t block = begin; block < end; ++block) {
      if (bounds[block] < cutoff) continue;
      if (runs.empty() || (!spans_gaps && runs.back().end != block)) runs.push_back({block, block});
      runs.back().end = block + 1;
    }
  };
  keep(shared.begin, shared.end, true);
  keep(shared.end, static_cast<std::int32_t>(sources.size()), false);
  keep(0, shared.begin, false);
  return runs;
}

}  // namespace

PrunedSum::PrunedSum(Workspace& workspace, const Call& call, const Point* targets,
                     const std::array<double, field_count>& allowed) {
  const DirectShape shape = call.shape();
  const PointArray from = call.from().points;
  const PointArray to = call.to().points;
  const int components = call.sources.components;
  auto* const inputs = workspace.take<double>(from.size * components * shape.inputs(), what);
  run_stage(call.device, GatherSources<double>{from.size, 1, call.sources, inputs}, call.stream);
  job_ = {.precision = Precision::full,
          .shape = shape,
          .sources = in_double(workspace, from),
          .charges = inputs,
          .targets = targets,
          .runs = nullptr,
          .groups = nullptr,
          .group_count = 0,
          .fields = nullptr,
          .exclude_self = call.exclude_self,
          .own_sources = nullptr};

  Norm stretch;
  for (int i = 0; i < 9; ++i) stretch.add(call.fields.map.matrix[i / 3][i % 3]);
  std::array<double, field_count> allowances{};
  for (int field = 0; field < field_count; ++field) {
    const double values = std::sqrt(static_cast<double>(to.size) * call.values());
    allowances[field] = call.fields.arrays[field].first == nullptr
                            ? std::numeric_limits<double>::infinity()
                            : std::max(allowed[field] / values, call.fields.least_normal()) /
                                  std::pow(call.fields.map.is_set ? stretch.value() : 1, field);
  }
  const RootCube& root = call.geometry.rules.root;
  const Envelope envelope(workspace, call, root.width(), allowances);

  const std::int64_t source_block = std::max<std::int64_t>(ceil_div(from.size, most_blocks), 32);
  const std::int64_t target_block = round_up(ceil_div(to.size, most_blocks), max_group_targets / 2);
  const std::vector<PointBlock> senders =
      bound_blocks(workspace, {from, source_block, inputs, components, shape.inputs(), nullptr});
  const std::vector<PointBlock> receivers =
      bound_blocks(workspace, {to, target_block, nullptr, 0, 1, nullptr});
  const bool sorted =
      call.from().copies() + call.to().copies() == 0 && call.geometry.rules.deepest_level != 0;
  std::vector<std::vector<SourceRun>> kept(receivers.size());
  parallel_for(static_cast<int>(receivers.size()), [&](int block) {
    const SourceRun shared = touching_blocks(senders, receivers[block], sorted ? &root : nullptr);
    kept[block] = keep_blocks(senders, receivers[block], shared, envelope);
  });

  const auto narrow = [](std::int64_t value) { return static_cast<std::int32_t>(value); };
  const double pair_cost = call.near.pair_cost(shape);
  for (std::int64_t block = 0; block < std::ssize(kept); ++block) {
    const std::int32_t first_run = narrow(std::ssize(runs_));
    double sources = 0;
    for (const auto [begin, end] : kept[block]) {
      runs_.push_back(
          {narrow(begin * source_block), narrow(std::min(end * source_block, from.size))});
      sources += runs_.back().end - runs_.back().begin;
    }
    const std::int64_t end = std::min((block + 1) * target_block, to.size);
    for (std::int64_t first = block * target_block; first < end; first += max_group_targets) {
      const std::int32_t count = narrow(std::min<std::int64_t>(end - first, max_group_targets));
      groups_.push_back(
          {narrow(first), count, first_run, narrow(std::ssize(kept[block])), narrow(first)});
      costs_.push_back(pair_cost * sources * count);
      cost_ += costs_.back();
    }
  }
  // One warp sums a group.
  if (call.device.is_cuda()) cost_ = std::max(cost_, busy_groups * std::ranges::max(costs_));
}

void PrunedSum::run(Workspace& workspace, const NearField& near, const double* cores,
                    double* fields) const {
  const Stream stream = workspace.stream();
  const Buffer<SourceRun> runs(workspace.device(), runs_, what, stream);
  const Buffer<TargetGroup> groups(workspace.device(), groups_, what, stream);
  DirectJob job = job_;
  job.runs = runs.data();
  job.fields = fields;
  job.target_cores = cores;
  for (std::size_t first = 0; first < groups_.size(); first += job.group_count) {
    check_interrupt();
    job.groups = groups.data() + first;
    job.group_count = 0;
    for (double cost = 0; first + job.group_count < groups_.size() &&
                          (cost < launch_cost || job.group_count < busy_groups);) {
      cost += costs_[first + job.group_count++];
    }
    const ProgressPart part(static_cast<std::int64_t>(first), job.group_count, std::ssize(groups_));
    near.run(job, stream);
    workspace.wait();
  }
}

}  // namespace farfold::detail

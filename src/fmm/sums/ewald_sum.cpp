// The sources pass in chunks, and each chunk is cut into slices, as in fmm/sums/all_pairs.cpp. A
// chunk adds to the short range at every target and to the structure factor of every mode.

#include "fmm/sums/ewald_sum.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <concepts>
#include <limits>

#include "core/arithmetic.hpp"
#include "core/fail.hpp"
#include "core/interrupt.hpp"
#include "fmm/sums/all_pairs_steps.hpp"
#include "fmm/sums/ewald_modes.hpp"
#include "fmm/sums/ewald_short_range.hpp"
#include "fmm/sums/rough_sum.hpp"
#include "lattice/sums.hpp"

namespace farfold::detail {
namespace {

constexpr const char* what = "Ewald's sum";
constexpr double pi = std::numbers::pi;
constexpr double infinity = std::numeric_limits<double>::infinity();

/// Costs are in pairs of 1 / r.
struct Tuning {
  int most_chunk, least_slice, busy_rows;
  double most_work;  ///< between two chances to interrupt
  /// Sources that go together, so that one within the cutoff costs as much as all.
  double together;
  double source;                          ///< its phases
  double pair, image, hit, term;          ///< of the short range
  double source_tile, target_tile, mode;  ///< for one input or value
};
constexpr Tuning on_a_cpu = {1 << 14, 256, 256, 2e8, 4, 60, 1, 0.8, 2, 0.2, 16, 50, 100};
constexpr Tuning on_a_gpu = {1 << 18, 512, 4096, long_work, 32, 30, 0.7, 0.5, 1, 0.08, 8, 16, 100};
/// The cost in float, over that in double.
constexpr double float_cost = 0.4;

/// Of the arrays over the modes, in doubles.
constexpr double most_mode_values = 1 << 25;
constexpr std::size_t most_smooth_parts = 16;

/// The window's error is the same everywhere, but the kernel and its derivatives may be those of a
/// pair `farthest` cutoffs apart. Each derivative also steepens what the window leaves out.
double band_for(double accuracy, int orders, double farthest) {
  const double to_rounding = 33.5 + 2 * orders;
  if (accuracy == 0) return to_rounding;
  const double band =
      orders * (std::log(std::max(farthest, 3.0)) + 1) - std::log(std::min(accuracy, 0.01));
  return std::min(std::floor(2 * band) / 2, to_rounding);
}

/// The targets of a rough sum lie among the sources, so that near pairs set the size of the terms.
double rough_band_for(double accuracy, int orders) {
  return std::floor(2 * (0.5 * orders - std::log(std::min(accuracy, 0.01)))) / 2;
}

template <int components>
void sweep_pairs(const Device& device, const ShortRangeJob& job, int derivatives, Stream stream) {
  const auto run = [&](const auto& step) {
    sweep<double>(device, job.slices * job.target_count, step, stream);
  };
  if (derivatives == 0) return run(SumShortRange<components, 0>{job});
  if (derivatives == 1) return run(SumShortRange<components, 1>{job});
  run(SumShortRange<components, 2>{job});
}

}  // namespace

struct EwaldSum::Layout {
  ModeGrid grid;
  double reach;  ///< as in `WeighModes`
  Point images;
  double tiles;
  double cost_a_source, cost_a_value;
};

EwaldSum::EwaldSum(const Device& device, const KernelShape& kernel, const Point& period)
    : on_cuda_(device.is_cuda()),
      components_(kernel.sources),
      kappa_(kernel.kappa),
      period_(period) {}

int EwaldSum::orders(const DirectShape& shape) const {
  return (components_ == 1 ? 1 : 2) + shape.derivatives + (shape.dipoles ? 1 : 0);
}

EwaldSum::Layout EwaldSum::lay_out(const DirectProblem& problem, double cutoff, double band) const {
  const Tuning& tuning = on_cuda_ ? on_a_gpu : on_a_cpu;
  Point spread{};
  for (int axis = 0; axis < 3; ++axis) {
    if (period_[axis] == 0) spread[axis] = problem.reach.value_or(Reach{}).spread[axis] / cutoff;
  }
  Layout layout{};
  ModeGrid& grid = layout.grid;
  grid.split = {band, kappa_ * cutoff};
  grid.sources = problem.sources;
  layout.reach = std::hypot(spread[0], spread[1], spread[2]) + 1;
  layout.tiles = 1;
  const double largest = std::sqrt(std::max(band * band - std::pow(grid.split.kappa, 2), 0.0));
  double images = 1;
  double hits = 4 * pi / 3;  // the images of a source within the cutoff, for even points
  double used = 1;           // the share of the tiles
  for (int axis = 0; axis < 3; ++axis) {
    const bool open = period_[axis] == 0;
    const double length = open ? spread[axis] + layout.reach + 1 : period_[axis] / cutoff;
    grid.frequencies[axis] = 1 / (open ? length * cutoff : period_[axis]);
    grid.wavenumbers[axis] = 2 * pi / length;
    const int side = std::array{1, ModeGrid::tile_y, ModeGrid::tile_z}[axis];
    const double tiles = std::floor(largest / grid.wavenumbers[axis] / side) + 1;
    grid.tiles[axis] = static_cast<int>(std::min(tiles, most_mode_values));
    layout.tiles *= tiles;
    used *= 1 - 0.19 * (1 - 1 / tiles);
    layout.images[axis] = open ? 1 : std::max(std::ceil(2 / length - 1e-9), 1.0);
    images *= layout.images[axis];
    hits /= open ? std::max(spread[axis], 1.5) : length;
  }
  const double terms = orders(problem.shape) * (band / 2 + 5);
  const double hit = tuning.hit * (kappa_ == 0 ? 1 : 2) + tuning.term * terms +
                     tuning.term * problem.values * (problem.shape.dipoles ? 4 : 1) * components_;
  const double pair =
      tuning.pair + images * (tuning.image - hit * std::expm1(-tuning.together * hits / images));
  layout.cost_a_source =
      tuning.source + static_cast<double>(problem.target_count) * pair +
      used * layout.tiles * components_ * problem.shape.inputs() * tuning.source_tile;
  layout.cost_a_value = tuning.source + used * layout.tiles * tuning.target_tile;
  return layout;
}

EwaldSum::Plan EwaldSum::plan(const DirectProblem& problem, double accuracy) const {
  const Tuning& tuning = on_cuda_ ? on_a_gpu : on_a_cpu;
  double diagonal = 0;
  for (int axis = 0; axis < 3; ++axis) {
    diagonal =
        std::hypot(diagonal, period_[axis] != 0 ? period_[axis]
                                                : problem.reach.value_or(Reach{}).spread[axis]);
  }
  const int arrays = 2 * components_ * problem.shape.inputs() + problem.values;
  const double shortest = shortest_period(period_);
  Plan best = {0, 0, false, infinity};
  // Returns whether cutoffs beyond this one may still be better.
  const auto consider = [&](double cutoff) {
    const double band = problem.rough
                            ? rough_band_for(accuracy, orders(problem.shape))
                            : band_for(accuracy, orders(problem.shape), diagonal / cutoff);
    const bool in_float = problem.rough && !problem.sources.is_float && 2 * cutoff <= shortest;
    const Layout layout = lay_out(problem, cutoff, band);
    const double cost =
        (in_float ? float_cost : 1) * layout.cost_a_source *
            static_cast<double>(problem.sources.size) +
        layout.cost_a_value * static_cast<double>(problem.target_count * problem.values) +
        layout.tiles * ModeGrid::tile_modes * tuning.mode;
    const bool fits = layout.tiles * ModeGrid::tile_values * arrays <= most_mode_values;
    if (fits && cost < best.cost) best = {cutoff, band, in_float, cost};
    return cost <= 1.5 * best.cost;
  };
  // Each half period takes one more image.
  int halves = 1;
  while (halves < 1000 && consider(shortest / 2 * halves)) halves += 1 + halves / 5;
  int thirds = 1;
  while (thirds <= 12 && consider(shortest / 2 * std::exp2(-thirds / 3.0))) ++thirds;
  return best;
}

SmoothPart EwaldSum::smooth(const Split& split, int orders, int most_terms) const {
  const std::tuple key(split.band, split.kappa, orders, most_terms);
  const std::scoped_lock lock(mutex_);
  if (!smooth_parts_.contains(key)) {
    if (smooth_parts_.size() == most_smooth_parts) smooth_parts_.clear();
    smooth_parts_.emplace(key, smooth_part(split, orders, most_terms));
  }
  return smooth_parts_.at(key);
}

ShortRangeJob EwaldSum::short_range(const DirectProblem& problem, const Plan& plan,
                                    const Layout& layout) const {
  ShortRangeJob job{};
  job.targets = problem.targets;
  job.target_count = problem.target_count;
  job.dipoles = problem.shape.dipoles;
  job.kappa = layout.grid.split.kappa;
  job.inverse_cutoff = 1 / plan.cutoff;
  for (int axis = 0; axis < 3; ++axis) {
    job.periods[axis] = period_[axis];
    job.inverse_periods[axis] = period_[axis] == 0 ? 0 : 1 / period_[axis];
    job.images[axis] = static_cast<int>(layout.images[axis]);
  }
  job.smooth = smooth(layout.grid.split, orders(problem.shape), SmoothPart::most_terms);
  return job;
}

template <class Real>
void EwaldSum::run_in(Workspace& workspace, const DirectProblem& problem, const Plan& plan,
                      double* fields) const {
  const Device& device = workspace.device();
  const Stream stream = workspace.stream();
  const Tuning& tuning = on_cuda_ ? on_a_gpu : on_a_cpu;
  const Layout layout = lay_out(problem, plan.cutoff, plan.band);
  const ModeGrid& grid = layout.grid;
  const DirectShape& shape = problem.shape;
  const int inputs = components_ * shape.inputs();
  const std::int64_t total = problem.sources.size;
  const std::int64_t length = problem.target_count * problem.values;
  const std::int64_t products = std::int64_t{grid.tile_count()} * ModeGrid::tile_values;
  const auto pause = [&] {
    if (plan.cost > tuning.most_work) workspace.wait();
    check_interrupt();
  };

  constexpr bool in_float = std::same_as<Real, float>;
  const auto affordable = static_cast<std::int64_t>(std::clamp<double>(
      tuning.most_work / layout.cost_a_source, granule, (in_float ? 4 : 1) * tuning.most_chunk));
  const std::int64_t most = ceil_div(total, ceil_div(total, affordable));
  const auto granules = static_cast<int>(ceil_div(most, granule));
  const auto slices_for = [&](std::int64_t rows) {
    return static_cast<int>(
        std::clamp<std::int64_t>(tuning.busy_rows / rows, 1, ceil_div(most, tuning.least_slice)));
  };

  const Workspace::Frame frame(workspace);
  const int columns = SourceChunk<Real>::first_input + inputs;
  SourceChunk<Real> chunk{workspace.take<Real>(std::int64_t{granules} * granule * columns, what),
                          columns, 0, true};
  const int slices = slices_for(std::int64_t{inputs} * grid.tile_count());
  auto* const factors = workspace.take<double>(slices * inputs * products, what);
  auto* const coefficients = workspace.take<double>(problem.values * products, what);
  ShortRangeJob pairs = in_float ? ShortRangeJob{} : short_range(problem, plan, layout);
  pairs.slices = in_float ? 1 : slices_for(problem.target_count);
  pairs.partial =
      pairs.slices == 1 && !in_float ? fields : workspace.take<double>(pairs.slices * length, what);

  for (std::int64_t first = 0; first < total; first += most) {
    const std::int64_t count = std::min(most, total - first);
    // The sources count as the first half of the work, and the targets as the second.
    const ProgressPart part(first, count, 2 * total);
    chunk.granules = static_cast<int>(ceil_div(count, granule));
    chunk.is_first = first == 0;
    sweep<Real>(device, chunk.granules,
                FillChunk<Real>{problem.inputs, first, count, 1 / plan.cutoff, grid, chunk},
                stream);
    sweep<Real>(device, std::int64_t{slices} * inputs * grid.tile_count(),
                SumModes<Real>{chunk, slices, inputs, grid, factors}, stream);
    if constexpr (!in_float) {
      if (first == 0) problem.await_targets(stream);
      pairs.chunk = chunk;
      (components_ == 1 ? sweep_pairs<1> : sweep_pairs<3>)(device, pairs, shape.derivatives,
                                                           stream);
    }
    pause();
  }
  if constexpr (in_float) {
    const RoughShortRange range{
        {1 / grid.frequencies[0], 1 / grid.frequencies[1], 1 / grid.frequencies[2]},
        plan.cutoff,
        smooth(grid.split, orders(shape), RoughShortRange::terms)};
    sum_roughly(workspace, problem, &range,
                problem.drawing != nullptr ? problem.drawing->stream() : stream, pairs.partial);
  }

  // Into the first slice.
  if (slices != 1) {
    for_each_row(device, inputs * products,
                 CombineSlices{factors, slices, inputs * products, false, true, factors}, stream);
  }
  for_each_row(device, products / 8,
               WeighModes{grid,
                          {period_[0] == 0, period_[1] == 0, period_[2] == 0},
                          layout.reach,
                          components_,
                          shape.dipoles,
                          shape.derivatives,
                          factors,
                          coefficients},
               stream);
  if (in_float) problem.await_targets(stream);
  const auto batch = static_cast<std::int64_t>(tuning.most_work / layout.cost_a_value) + 1;
  for (std::int64_t first = 0; first < length; first += batch) {
    const ProgressPart part(length + first, batch, 2 * length);
    if (first != 0) pause();
    for_each_row(
        device, std::min(batch, length - first),
        FinishEwald{grid, problem.targets, first, problem.values, shape.outputs(), coefficients,
                    pairs.partial, pairs.slices, length, 1 / plan.cutoff, fields},
        stream);
  }
}

void EwaldSum::run(Workspace& workspace, const DirectProblem& problem, const Plan& plan,
                   double* fields) const {
  if (plan.cost == infinity) {
    fail(ErrorCode::unsupported, "the periods and the points' reach along the open axes differ ",
         "too much for an exact periodic sum");
  }
  if (plan.in_float) return run_in<float>(workspace, problem, plan, fields);
  run_in<double>(workspace, problem, plan, fields);
}

}  // namespace farfold::detail

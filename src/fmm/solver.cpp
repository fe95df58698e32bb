#include "fmm/solver.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "core/fail.hpp"
#include "core/nvtx_range.hpp"
#include "fmm/check/direct.hpp"
#include "fmm/far/probe.hpp"
#include "fmm/images/image_builder.hpp"
#include "fmm/near/balance.hpp"
#include "fmm/sums/net_charge.hpp"
#include "fmm/waves/wave_field.hpp"
#include "operators/waves.hpp"
#include "physics/evaluate.hpp"

namespace farfold::detail {
namespace {

/// So few sources are summed directly in less time than their tree takes to build.
constexpr std::int64_t tiny_sources = 1024;
/// The same for so many pairs of 1 / r in float on a GPU. Cards differ too much in double.
constexpr double quick_pairs = 1.5e8;
/// In a periodic box, about so many images of a source are then near too.
constexpr double near_images = 27;
/// A step in a cell with images takes as long as so many pairs for each point and image, and so
/// many pairs of 1 / r more.
constexpr double pairs_an_image = 400;
constexpr double fixed_pairs_on_a_gpu = 5e8;
/// On a CPU, the same for a pair of the top cells' nodes.
constexpr double pairs_a_tile_product = 0.7;
/// A box that `set_period` has not just changed is taken to last so long.
constexpr double steps_a_box = 10;
/// A few points in a wider cell have their near pairs in less time than plane waves would take.
constexpr double eager_wavelengths = 16;

double tiles_of(const TreeRules& rules) {
  double tiles = 1;
  for (const int cells : rules.periodicity.cells) tiles *= std::max(cells, 1);
  return tiles;
}

}  // namespace

Solver::Solver(const Setup& setup, Refiner::Use use, TreeMemo* trees)
    : Setup(setup),
      side_stream_(device_),
      builder_{.device = pool_->device(),
               .is_float = first_guess_.in_float(),
               .homogeneous = kernel_.base.traits().homogeneity.has_value(),
               .leaf_size = leaf_size(first_guess_),
               .balances = !options_.leaf_size,
               .tiny_sources = 0,
               .near_radius = options_.near_radius * kernel_.stretch(),
               .periodic = box_},
      trees_(trees),
      refiner_(*pool_, first_guess_, summation_, options_, use) {}

Solver::Solver(const Solver& other, Stream stream)
    : Setup(other),
      side_stream_(device_),
      builder_(other.builder_),
      refiner_(*pool_, other.refiner_),
      exclusions_(other.exclusions_) {
  builder_.device = pool_->device();
  const DeviceScope scope(device_);
  synchronize(device_, stream);
  if (!other.has_points()) return;
  adopt(other.geometry(), stream);
  if (refiner_.checks({}, stream)) refiner_.certify(call(Direction::forward, {}, stream));
}

std::int64_t Solver::leaf_size(Accuracy& accuracy) const {
  return balanced_leaf_size(accuracy.leaf_size(device_.is_cuda()), kernel_.base, near_, options_);
}

void Solver::set_points(PointArray sources, std::optional<PointArray> targets, Stream stream,
                        AnyReals softening, std::optional<double> setup_budget,
                        bool softens_targets) {
  const NvtxRange range("fmm: set_points");
  check_exclude_self(options_.exclude_self, targets.has_value());
  if (exclusions_) exclusions_->require(sources.size, targets.has_value());
  const DeviceScope scope(device_);
  const auto radii =
      take_radii(builder_.device, kernel_, box_.lattice(), softening,
                 sources.size + (softens_targets && targets ? targets->size : 0), stream);
  Workspace placed(builder_.device, stream, 0);
  sources = place_points(placed, sources, kernel_.map, "sources");
  if (targets) targets = place_points(placed, *targets, kernel_.map, "targets");
  rebuild(sources.size, targets.value_or(sources).size, stream, radii, setup_budget,
          [&](const GeometryBuilder& builder) {
            if (trees_ != nullptr) return trees_->build(builder, sources, targets, stream);
            return builder.build(sources, targets, geometry_ ? geometry_->rules.root.width() : 0,
                                 stream);
          });
}

void Solver::set_period(const Period& period) {
  FmmOptions options = options_;
  options.period = period;
  PeriodicBox box(kernel_, options, builder_.is_float);
  if (geometry_) box.follow(box_, kernel_.base);
  const Summation summation = summation_.with(box.lattice());
  refiner_.set_summation(summation);
  summation_ = summation;
  box_ = box;
  awaits_points_ = true;
}

void Solver::set_targets(PointArray targets, Stream stream) {
  const NvtxRange range("fmm: set_targets");
  check_exclude_self(options_.exclude_self, true);
  const DeviceScope scope(device_);
  const std::int64_t sources = geometry().sources->points.size;
  if (exclusions_) exclusions_->require(sources, true);
  Workspace placed(builder_.device, stream, 0);
  targets = place_points(placed, targets, kernel_.map, "targets");
  rebuild(sources, targets.size, stream, radii(), std::nullopt,
          [&](const GeometryBuilder& builder) {
            return builder.retarget(geometry(), targets, stream);
          });
}

void Solver::set_exclusions(IndexPairs pairs, AnyReals scales, Stream stream) {
  const NvtxRange range("fmm: set_exclusions");
  const DeviceScope scope(device_);
  auto next = take_exclusions(device_, pairs, scales, stream);
  if (has_points()) {
    if (next)
      next->require(geometry_->sources->points.size, geometry_->sources != geometry_->targets);
    adopt(corrected(*geometry_, {next, radii()}, stream), stream);
  }
  exclusions_ = std::move(next);
}

std::shared_ptr<const Radii> Solver::radii() const {
  return geometry_ && geometry_->corrections ? geometry_->corrections->radii() : nullptr;
}

Geometry Solver::corrected(Geometry plain, const Corrections::Given& given, Stream stream) const {
  plain.corrections = Corrections::make(builder_.device, plain, box_.lattice(), given,
                                        geometry_ ? geometry_->corrections.get() : nullptr, stream);
  return plain;
}

/// A kept plan on a GPU never is, since a graph must be able to capture its product.
bool Solver::is_quicker_directly(const Geometry& geometry) const {
  if (!box_.is_set() || !geometry.has_far_pairs() || options_.order || options_.rank ||
      options_.leaf_size || (device_.is_cuda() && refiner_.use() == Refiner::Use::kept)) {
    return false;
  }
  const DirectShape shape{.derivatives = options_.derivatives ? 1 : 0};
  const KernelShape& kernel = KernelAccess::shape(kernel_.base);
  const PointArray& sources = geometry.sources->points;
  const std::int64_t targets = geometry.targets->points.size;
  const double accuracy = sure_accuracy(builder_.is_float, options_.tolerance);
  const double direct = summation_.cost(
      {sources, {}, nullptr, targets, shape, kernel.targets * shape.outputs()}, accuracy);

  Accuracy next = refiner_.next_accuracy().with_stretch(geometry.stretch);
  const int order = next.nearest_order(geometry);
  const double points =
      static_cast<double>(std::max(sources.size, targets)) + count_images(geometry, next);
  double step = pairs_an_image * points * near_.pair_cost(shape);
  const double nodes = std::pow(order, 3);
  if (device_.is_cuda()) {
    step += fixed_pairs_on_a_gpu;
  } else if (!geometry.cell) {
    step += pairs_a_tile_product * kernel.entries() * std::pow(tiles_of(geometry.rules) * nodes, 2);
  }
  // The periodic kernel is tabulated for each box, on the distinct differences of two nodes.
  const auto table = static_cast<std::int64_t>(std::pow(order * order / 2 + 1, 3));
  const double tabulating =
      kernel.sources *
      summation_.cost({{nullptr, false, 1}, {}, nullptr, table, {}, kernel.targets}, accuracy);
  const bool serves_once = awaits_points_ || refiner_.use() == Refiner::Use::once;
  return direct < step + tabulating / (serves_once ? 1 : steps_a_box);
}

/// Few points to a wavelength are summed in less time than their cells' patterns take.
bool Solver::has_dear_waves(const Geometry& geometry) const {
  if (options_.leaf_size || KernelAccess::shape(kernel_.base).wavenumber == 0.0) return false;
  const double direct = near_.pair_cost({}) * static_cast<double>(geometry.sources->points.size) *
                        static_cast<double>(geometry.targets->points.size);
  Accuracy next = refiner_.next_accuracy();
  return wave_cost(geometry, next.wave_levels(geometry)) > direct;
}

/// Where no order resolves the kernel in the tree's cells, all pairs become near.
template <class Build>
void Solver::rebuild(std::int64_t sources, std::int64_t targets, Stream stream,
                     const std::shared_ptr<const Radii>& radii, std::optional<double> setup_budget,
                     const Build& build) {
  GeometryBuilder builder = builder_;
  // Finer cells would compute terms of 1 / r that the softening only takes back.
  if (radii) builder.least_width = radii->least / 4;
  builder.periodic = box_;
  if (const double waves = wavelengths(kernel_.base, 1); waves != 0 && !box_.is_set()) {
    builder.eager_width = eager_wavelengths / waves;
  }
  if (box_.is_set()) {
    builder.range = summation_.range(0);
  } else if (!options_.leaf_size) {
    const auto points = static_cast<double>(std::max(sources, targets));
    const bool is_quick =
        device_.is_cuda() && builder.is_float &&
        points * points * options_.right_hand_sides * near_.pair_cost({}) <= quick_pairs;
    builder.tiny_sources = is_quick ? sources : tiny_sources;
  }
  // A plan that is refined by an order or two keeps its tree, since other leaves would gain little.
  if (refiner_.next_accuracy().aim() != first_guess_.aim()) {
    Accuracy refined = refiner_.next_accuracy();
    if (const std::int64_t size = leaf_size(refined); size >= 2 * builder.leaf_size) {
      builder.leaf_size = size;
    }
  }
  try {
    Geometry next = build(builder);
    if (is_quicker_directly(next)) {
      builder.takes_tiles = false;
      if (!next.cell) next = build(builder);
      next.sums_directly = true;
    }
    if (has_dear_waves(next)) {
      builder.tiny_sources = std::numeric_limits<std::int64_t>::max();
      next = build(builder);
    }
    if (setup_budget && next.has_far_pairs() && first_guess_.setup_seconds(next) > *setup_budget)
      return;
    return adopt(corrected(std::move(next), {exclusions_, radii}, stream), stream);
  } catch (const Error& error) {
    const double cost = near_.pair_cost({}) * (box_.is_set() ? near_images : 1) *
                        static_cast<double>(sources) * static_cast<double>(targets);
    if (error.code() != ErrorCode::unreachable_tolerance) throw;
    if (const double share = cost / direct_limit(device_); share > 1) {
      fail(error.code(), error.what(), ", and direct sums would take ", share,
           " times their limit");
    }
  }
  builder.tiny_sources = std::numeric_limits<std::int64_t>::max();
  builder.takes_tiles = false;
  adopt(corrected(build(builder), {exclusions_, radii}, stream), stream);
}

void Solver::apply(Direction direction, const CallArrays& arrays, Stream stream,
                   const FmmApplyOptions& options) {
  const NvtxRange range("fmm: apply");
  const DeviceScope scope(device_);
  if (box_.refuses_net_charge()) {
    NetChargeCheck(arrays_device_)
        .run(arrays.sources.charges, geometry().from(direction).points.size, arrays.nrhs, stream);
  }
  if (refiner_.awaits_certifying() && refiner_.checks(options, stream)) {
    refiner_.certify(call(Direction::forward, {}, stream));
  }
  refiner_.apply(call(direction, arrays, stream), options);
}

template <class Real>
std::array<Point, 3> Solver::virial(ArrayView<const Real> charges, Stream stream,
                                    const FmmApplyOptions& options) {
  const DeviceScope scope(device_);
  if (is_capturing(device_, stream)) {
    fail(ErrorCode::unsupported, "a graph cannot capture a virial for the host: use apply");
  }
  reserve(virial_, arrays_device_, 1, "the virial");
  // It's checked as an array of the charges' type, and filled in double.
  const ArrayView<std::array<Real, 9>> entries(
      reinterpret_cast<std::array<Real, 9>*>(virial_.data()), 1);
  CallArrays arrays = check<Real>(Direction::forward, {.charges = charges}, {.virial = entries},
                                  options.far_field_only);
  arrays.virial.is_float = false;
  apply(Direction::forward, arrays, stream, options);
  std::array<Point, 3> result{};
  copy_bytes(arrays_device_, result.data(), virial_.data(), sizeof result, stream);
  return result;
}

template std::array<Point, 3> Solver::virial(ArrayView<const float>, Stream,
                                             const FmmApplyOptions&);
template std::array<Point, 3> Solver::virial(ArrayView<const double>, Stream,
                                             const FmmApplyOptions&);

ErrorEstimate Solver::estimate_error(const CallArrays& arrays, std::int64_t samples,
                                     Stream stream) {
  const DeviceScope scope(device_);
  return detail::estimate_error(call(Direction::forward, arrays, stream), summation_, samples);
}

PointProblem Solver::problem() const {
  return {device_, arrays_device_, geometry(), options_.exclude_self};
}

const Geometry& Solver::geometry() const {
  if (!geometry_) fail(ErrorCode::invalid_argument, "there are no points yet: call set_points");
  if (awaits_points_) {
    fail(ErrorCode::invalid_argument, "the points were set before set_period: call set_points");
  }
  return *geometry_;
}

void Solver::adopt(Geometry next, Stream stream) {
  const bool apart = next.source_box.low != next.source_box.high || next.sources != next.targets;
  if (!kernel_.base.traits().homogeneity && apart && next.sources->points.size != 0) {
    check_near_values(kernel_.base, std::ldexp(next.rules.root.width(), -next.sources->depth()));
  }
  refiner_.bind(next, kernel_.stretch(), stream);
  geometry_ = std::move(next);
  awaits_points_ = false;
  reversed_.reset();
  pool_->end_round();
}

Call Solver::call(Direction direction, const CallArrays& arrays, Stream stream) {
  const NearLists* lists = &geometry().targets->near;
  // Within one tree, nearness is mutual.
  if (direction == Direction::transposed && geometry().sources != geometry().targets) {
    if (!reversed_) reversed_ = builder_.reverse(geometry(), stream);
    lists = &*reversed_;
  }
  const Call blank{{},           device_,        geometry(),
                   direction,    *lists,         near_,
                   side_stream_, box_.lattice(), options_.exclude_self,
                   stream};
  return blank.with(arrays);
}

}  // namespace farfold::detail

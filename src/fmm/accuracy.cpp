#include "fmm/accuracy.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <sstream>
#include <utility>

#include "core/fail.hpp"
#include "fmm/periodic_box.hpp"
#include "fmm/probe.hpp"
#include "operators/chebyshev.hpp"
#include "operators/operator_set.hpp"
#include "operators/waves.hpp"

namespace farfold::detail {
namespace {

/// The shares of the tolerance that interpolation, as probed, and compression may take. The rest is
/// margin for inputs such as lattices, whose errors stray further at high orders.
double interpolation_share(int order) { return std::min(0.28, 1.4 / order); }
constexpr double compression_share = 0.4;
/// With so many wavelengths across a cell, the error is the wave's, and strays alike at all orders:
/// up to five times for charges of one sign, whose waves partly cancel.
constexpr double dominant_waves = 0.75;
constexpr double wave_share = 0.125;
/// A period lowers the aim: its coarsest cells err the most, and a result without a mean is small.
constexpr double periodic_margin = 2.5;
/// Evenly spread charges of one sign nearly cancel their background, but its errors remain.
constexpr double background_margin = 5;
/// A periodic cube's top cells are half as wide as the box, so they need less of that margin.
double cube_share(int order) { return std::min(0.4, 3.05 / order); }
/// Lower orders miss a uniform cell's fourth moment, which adds up over the images.
constexpr int least_periodic_order = 5;
/// How many times the potential's error the gradient's is on lattices, and how many times more on a
/// line of equal charges, whose pulls nearly cancel. Only the first may lead to a refusal.
constexpr double gradient_growth = 100;
constexpr double line_growth = 2.5;
/// The `variation` of 1 / r over its `value`.
constexpr double usual_variation = 0.4;
constexpr std::int64_t tiny_leaf = 16;

struct Limits {
  double potential;  ///< the tolerance that rounding allows
  double gradient;
  double compression;
};
constexpr Limits float_limits = {1e-5, 5e-5, 1e-6};
constexpr Limits double_limits = {1e-12, 1e-11, 1e-13};

void check_options(const FmmOptions& options, bool is_float) {
  if (std::isnan(options.tolerance) || options.tolerance <= 0 || options.tolerance >= 1) {
    fail(ErrorCode::invalid_argument, "tolerance is ", options.tolerance,
         ", but must lie between 0 and 1");
  }
  const Limits limits = is_float ? float_limits : double_limits;
  if (const double least = options.derivatives ? limits.gradient : limits.potential;
      options.tolerance < least) {
    fail(ErrorCode::unreachable_tolerance, "tolerance is ", options.tolerance, ", but ",
         is_float ? "float" : "double", " gives no less than ", least,
         options.derivatives ? " for derivatives" : "");
  }
  if (!std::isfinite(options.near_radius) || options.near_radius < 0) {
    fail(ErrorCode::invalid_argument, "near_radius is ", options.near_radius,
         ", but must be finite and not negative");
  }
  if (options.right_hand_sides < 1) {
    fail(ErrorCode::invalid_argument, "right_hand_sides is ", options.right_hand_sides,
         ", but must be at least 1");
  }
  if (options.order) check_order(*options.order);
  if (options.rank && *options.rank < 1) {
    fail(ErrorCode::invalid_argument, "rank is ", *options.rank, ", but must be at least 1");
  }
  if (options.leaf_size && *options.leaf_size < 1) {
    fail(ErrorCode::invalid_argument, "leaf_size is ", *options.leaf_size,
         ", but must be at least 1");
  }
}

/// Whether a point adds nothing to its own result, so that distant pairs may be all that it has.
bool lacks_own_term(const Kernel& kernel, const FmmOptions& options, double width) {
  const auto size = [&](int finer) { return probe_size(kernel, std::ldexp(width, -finer)).value; };
  return options.exclude_self || size(30) > 10 * size(20);
}

/// What an error among cells of `width` is measured against: their own far field, or that of finer
/// cells, which hold an eighth of the sources each, where the kernel has decayed. On a lattice,
/// small leaves have no pairs as close as those of the second finer level, and the smallest have
/// none as close as the first's.
double yardstick(const Kernel& kernel, double width, const FmmOptions& options) {
  double size = probe_size(kernel, width).value;
  if (kernel.traits().homogeneity) return size;
  const std::int64_t leaf_size = options.leaf_size.value_or(2 * tiny_leaf);
  const bool alone = leaf_size < tiny_leaf / 2 && lacks_own_term(kernel, options, width);
  const int finer_levels = alone ? 0 : leaf_size < 2 * tiny_leaf ? 1 : 2;
  double shortest = INFINITY;
  for (const double period : options.period) {
    if (period != 0) shortest = std::min(shortest, period);
  }
  for (int finer = 1; finer <= 2; ++finer) {
    const double cell = std::ldexp(width, -finer);
    // A periodic box has such cells whatever it holds, so its leaves may be nearly empty.
    const bool forced = cell > shortest / 10;
    if (!forced && finer > finer_levels) break;
    const double share = std::pow(8, forced || std::isinf(shortest) ? -finer / 2.0 : -finer);
    size = std::max(size, probe_size(kernel, cell).value * share);
  }
  return size;
}

/// How far the rest of a result dilutes a level's error: about 1 for 1 / r, whose finer cells and
/// near field add as much to the mean square as the level does. A smooth kernel's result has little
/// else in it. One that grows is also smallest in the nearest cells, which are all that a line has.
/// And where a kernel rises more slowly than 1 / r towards 0, close targets see nearly the same sum
/// of signed charges, which may by chance be small.
double dilution(const Kernel& kernel, double width, double size) {
  constexpr double usual = 1.8;
  constexpr double most = 2;
  constexpr double most_growth = 4;
  constexpr int finer_levels = 4;
  if (size == 0) return 1;
  double sum = 0;
  double growth = 1;
  double coarser = 0;
  double own = 0;
  for (int finer = 0; finer <= finer_levels; ++finer) {
    const double square = std::pow(probe_size(kernel, std::ldexp(width, -finer)).value / size, 2);
    sum += square * std::pow(8, -finer);
    if (finer <= 2 && coarser > growth * square) growth = std::min(coarser / square, most_growth);
    if (finer == 0) own = square;
    coarser = square;
  }
  const double flatness = own > 0 ? std::ldexp(std::sqrt(own / coarser), finer_levels) : 1;
  return std::min(sum / usual, most) / std::clamp(flatness, growth, most_growth);
}

}  // namespace

Accuracy::Accuracy(Kernel kernel, const FmmOptions& options, bool is_float, bool on_cuda)
    : kernel_(std::move(kernel)),
      options_(options),
      is_float_(is_float),
      on_cuda_(on_cuda),
      fixed_order_(options.order) {
  check_options(options, is_float);
  if (!fixed_order_ && kernel_.traits().homogeneity)
    fixed_order_ = least_order(1, aim(1), min_order);
}

std::int64_t Accuracy::leaf_size() const {
  if (options_.leaf_size) return std::min<std::int64_t>(*options_.leaf_size, 1LL << 31);
  // Splitting pays once a leaf's near pairs cost more than a family's expansions. The order may
  // depend on the tree, so it's guessed from the tolerance.
  const double tolerance = options_.tolerance / (options_.derivatives ? gradient_growth : 1);
  const double order = fixed_order_.value_or(static_cast<int>(-1.4 * std::log10(tolerance)));
  return static_cast<std::int64_t>(std::max(64.0, (on_cuda_ ? 1.3 : 2.5) * order * order));
}

/// The relative error that the potential may have.
double Accuracy::aim(double root_width) const {
  // A kernel that is nearly constant over the root has a gradient that is small beside it.
  const KernelSize top = probe_size(kernel_, root_width / 4);
  const double flatness = top.variation < top.value * usual_variation / 2
                              ? top.variation / (top.value * usual_variation)
                              : 1;
  const Limits limits = is_float_ ? float_limits : double_limits;
  // Rounding scales with the potential, so it takes a larger share of such a gradient.
  if (options_.derivatives && top.variation > 0 &&
      options_.tolerance * flatness < limits.potential) {
    fail(ErrorCode::unreachable_tolerance, "tolerance is ", options_.tolerance, ", but kernel '",
         kernel_.traits().name, "' is so flat over the points that ",
         is_float_ ? "float" : "double", " gives no less than ", limits.potential / flatness,
         " for derivatives");
  }
  const bool background = options_.neutralise && kernel_.source_components() == 1;
  const double aim = options_.tolerance * flatness / (options_.derivatives ? gradient_growth : 1) /
                     (background ? background_margin : 1);
  return std::max(options_.period == Point{} ? aim : aim / periodic_margin, limits.compression);
}

int Accuracy::least_order(double width, double aim, int first_order) const {
  check_wavelengths(kernel_, width, options_.tolerance);
  const double size = yardstick(kernel_, width, options_);
  // On a lattice a gradient's near terms cancel, and tiny leaves have few near pairs.
  const double least_margin = options_.derivatives ? line_growth : leaf_size() < tiny_leaf ? 1 : 0;
  const double margin = std::max(1 / dilution(kernel_, width, size), least_margin);
  const double waves = wavelengths(kernel_, width);
  const auto allowed = [&](int order) {
    const bool cube = is_cube(options_.period) && !options_.derivatives;
    const double usual = cube ? cube_share(order) : interpolation_share(order);
    const double share = waves >= dominant_waves ? wave_share : usual;
    return share * aim * size / (order < max_order ? margin : std::min(margin, 1.0));
  };
  double error = 0;
  if (options_.period != Point{}) first_order = std::max(first_order, least_periodic_order);
  for (int order = first_order; order <= max_order; ++order) {
    error = probe_error(kernel_, width, order);
    if (error <= allowed(order)) return order;
  }
  std::ostringstream where;
  if (!kernel_.traits().homogeneity) where << " in cells of width " << width;
  if (waves != 0) where << ", which span " << waves << " wavelengths";
  fail(ErrorCode::unreachable_tolerance, "tolerance is ", options_.tolerance, ", but at order ",
       max_order, ", which is the limit, kernel '", kernel_.traits().name, "' allows no less than ",
       options_.tolerance * error / allowed(max_order), where.str());
}

int Accuracy::order(double root_width, const PointTree& targets) {
  // Targets away from the sources lack the exact near field that makes up most of a usual result.
  // So do a few points in a periodic box, whose leaves are small whatever they hold.
  constexpr std::int64_t few_points = 4096;
  const bool sparse = options_.period != Point{} && targets.points.size < few_points;
  const bool detached = !options_.order && (sparse || 10 * targets.near.detached > targets.points.size);
  return std::min(probed_order(root_width, *targets.lists) + (detached ? 1 : 0), max_order);
}

int Accuracy::probed_order(double root_width, const Lists& lists) {
  if (fixed_order_) return *fixed_order_;
  if (std::exchange(probed_root_, root_width) != root_width) probed_.clear();
  std::optional<double> wanted;
  int order = min_order;
  for (int level = 0; level <= max_level; ++level) {
    if (!lists.acts_on(level)) continue;
    const double width = std::ldexp(root_width, -level);
    if (!probed_.contains(width)) {
      if (!wanted) wanted = aim(root_width);
      const int least = least_order(width, *wanted, order);
      probed_[width] = least;
    }
    order = std::max(order, probed_[width]);
  }
  return order;
}

Operators Accuracy::make_operators(double root_width, int order) const {
  const bool homogeneous = kernel_.traits().homogeneity.has_value();
  if (homogeneous) root_width = 1;
  // Compression is judged on full lists, so it errs even more on a line than interpolation does.
  const double top = root_width / 4;
  const double diluted = std::min(dilution(kernel_, top, yardstick(kernel_, top, options_)), 1.0);
  const double tolerance = std::max(compression_share * std::pow(diluted, 1.5) * aim(root_width),
                                    (is_float_ ? float_limits : double_limits).compression);
  Operators operators(kernel_, root_width, {.order = order, .tolerance = tolerance});
  OperatorTuning tuning{.rank = options_.rank, .tolerance = {}, .planar = true};
  if (!homogeneous) {
    tuning.tolerance = [kernel = kernel_, tolerance, options = options_](double width) {
      constexpr double loosest = 0.25;
      constexpr double face_weight = 0.01;
      const double size = yardstick(kernel, width, options);
      const double allowed = tolerance * size;
      // The compression weighs the cells' faces more than the samples do.
      const double own =
          std::max(probe_size(kernel, width).value, face_weight * probe_nearest(kernel, width));
      // Such a tail is lost in rounding, but so steep that it would take hundreds of modes.
      if (own < face_weight * std::numeric_limits<double>::epsilon() * size) return 1.0;
      return allowed < loosest * own ? allowed / own : std::max(loosest, tolerance);
    };
  }
  OperatorsAccess::tune(operators, std::move(tuning));
  return operators;
}

}  // namespace farfold::detail

#include "fmm/far/accuracy.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <sstream>
#include <utility>

#include "core/fail.hpp"
#include "fmm/far/probe.hpp"
#include "operators/chebyshev.hpp"
#include "operators/operator_set.hpp"
#include "operators/waves.hpp"
#include "physics/evaluate.hpp"
#include "physics/traced.hpp"
#include "physics/traits.hpp"

namespace farfold::detail {
namespace {

/// Of the tolerance. The potential of random charges then passes the smallest check.
constexpr double first_share = 0.26;
/// The operators' tolerance over the aim. Their error is about half of that tolerance.
constexpr double compression_share = 1.5;
/// Of the aim, for plane waves. Points on a surface are further from their cells' centres than the
/// estimate has them, and a few more degrees cost little.
constexpr double wave_share = 0.3;
/// Of their estimated error, which rounds distances up, and is large on one level at most.
constexpr double wave_weight = 0.5;

struct Limits {
  double tolerance, aim, compression;
};

constexpr Limits limits_of(bool is_float) {
  return is_float ? Limits{1e-5, 2e-7, 1e-6} : Limits{1e-12, 1e-14, 1e-13};
}

/// Gradients on a lattice err 100 times as much as potentials, and a periodic result has no mean.
double first_aim(const FmmOptions& options) {
  return first_share * options.tolerance / (options.derivatives ? 100 : 1) /
         (options.period == Period() ? 1 : 2);
}

/// A refined plan should pass its checks with few targets, also for somewhat harder charges.
double refined_aim(double aim, double excess) { return aim * std::min(0.15 / excess, 0.25); }

void check_options(const FmmOptions& options, bool is_float) {
  if (std::isnan(options.tolerance) || options.tolerance <= 0 || options.tolerance >= 1) {
    fail(ErrorCode::invalid_argument, "tolerance is ", options.tolerance,
         ", but must lie between 0 and 1");
  }
  if (const double least = limits_of(is_float).tolerance; options.tolerance < least) {
    fail(ErrorCode::unreachable_tolerance, "tolerance is ", options.tolerance, ", but ",
         is_float ? "float" : "double", " gives no less than ", least);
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

bool is_open(const Geometry& geometry) {
  return !geometry.cell && !geometry.rules.periodicity.is_set();
}

/// Whether no pair among cells of `width` matters, where operators have this tolerance.
bool has_decayed(const Kernel& kernel, double width, double tolerance) {
  return std::max(probe_size(kernel, width), probe_nearest(kernel, width)) <=
         tolerance * tolerance * reference_size(kernel, width);
}

}  // namespace

Accuracy::Accuracy(Kernel kernel, const FmmOptions& options, bool is_float, AccuracyMemo* memo)
    : base_(kernel),
      kernel_(std::move(kernel)),
      options_(options),
      aim_(std::max(first_aim(options), limits_of(is_float).aim)),
      in_float_(is_float),
      memo_(memo),
      kernel_key_(memo != nullptr ? identity(kernel_) : "") {
  check_options(options, is_float);
}

Accuracy Accuracy::with(double aim, bool in_float) const {
  Accuracy other = *this;
  if (aim != aim_) other.probed_.clear();
  if (aim != aim_ || in_float != in_float_) other.wave_degrees_.clear();
  other.aim_ = aim;
  other.in_float_ = in_float;
  if (aim != aim_ || other.compression_tolerance() != compression_tolerance()) {
    other.operators_.reset();
  }
  return other;
}

// An order costs about half as much again as the one before, so a plan that would only just need
// two more takes one, if that should still pass its checks.
Accuracy Accuracy::refined(double excess, const Geometry& geometry) const {
  constexpr double leeway = 3;
  double aim = refined_aim(aim_, excess);
  // The finest plan in float comes before one in double, if it should pass.
  if (const double least = limits_of(in_float_).aim; aim < least && least < leeway * aim)
    aim = least;
  if (!geometry.has_far_pairs() || !(aim > 0) || leeway * aim > aim_ / 4)
    return with(aim, in_float_);
  const double error = with(leeway * aim, in_float_).probe(geometry).error;
  return with(error <= leeway * aim ? std::max(aim, 1.01 * error) : aim, in_float_);
}

Accuracy Accuracy::with_float(bool in_float) const { return with(aim_, in_float); }

Accuracy Accuracy::with_stretch(const Point& stretch) const {
  Accuracy other = *this;
  if (stretch == stretch_) return other;
  other.stretch_ = stretch;
  other.kernel_ =
      stretch == unstretched
          ? base_
          : base_.with_anisotropy({{{stretch[0], 0, 0}, {0, stretch[1], 0}, {0, 0, stretch[2]}}});
  if (memo_ != nullptr) other.kernel_key_ = identity(other.kernel_);
  other.probed_.clear();
  other.operators_.reset();
  return other;
}

// Splitting pays once a leaf's near pairs cost more than a family's expansions. Unless the kernel
// is homogeneous, the order depends on the tree, and is guessed.
std::int64_t Accuracy::leaf_size(bool on_cuda) {
  if (options_.leaf_size) return std::min<std::int64_t>(*options_.leaf_size, 1LL << 31);
  const double order = options_.order ? *options_.order
                       : kernel_.traits().homogeneity
                           ? probe(1, min_order).order
                           : std::floor(-1.4 * std::log10(0.99 * aim_ / first_share));
  return static_cast<std::int64_t>(on_cuda ? std::max(80.0, 1.3 * order * order)
                                           : std::max(64.0, 1.5 * order * order));
}

std::optional<WaveDegree> Accuracy::choose_degree(double width) {
  if (has_decayed(kernel_, width, compression_tolerance())) return std::nullopt;
  const double size = width * reference_size(kernel_, width);
  // A fixed map is linear only to its rounding.
  const double rounding = is_fixed_ ? std::max(1e-5 * aim_, 1e-12) : 1;
  WaveDegree found = series_degree(KernelAccess::shape(kernel_).wavenumber * width,
                                   {wave_share * aim_ * size, rounding * size});
  found.error *= wave_weight / size;
  if (found.error > aim_ && sample(width, max_order).error < found.error) return std::nullopt;
  return found;
}

std::optional<WaveDegree> Accuracy::wave_degree(const Geometry& geometry, int level) {
  const double width = std::ldexp(geometry.rules.root.width(), -level);
  if (!is_wide(KernelAccess::shape(kernel_).wavenumber * width) || !is_open(geometry)) {
    return std::nullopt;
  }
  if (const auto known = wave_degrees_.find(width); known != wave_degrees_.end()) {
    return known->second;
  }
  const auto make = [&] { return choose_degree(width); };
  return wave_degrees_[width] =
             memo_ == nullptr
                 ? make()
                 : memo_->wave_degrees.get(
                       key_of(width, aim_, compression_tolerance(), is_fixed_, kernel_key_), make);
}

double Accuracy::wave_error(const Geometry& geometry) {
  double worst = 0;
  for (const WaveLevel& each : wave_levels(geometry)) {
    const std::optional<WaveDegree> found = wave_degree(geometry, each.level);
    if (found && each.degree) worst = std::max(worst, found->error);
  }
  return worst;
}

std::uint64_t Accuracy::served_by_waves(const Geometry& geometry) {
  std::uint64_t levels = 0;
  if (KernelAccess::shape(kernel_).wavenumber == 0.0) return levels;
  for (int level = 2; level <= max_level; ++level) {
    if (wave_degree(geometry, level)) levels |= std::uint64_t{1} << level;
  }
  return levels;
}

std::vector<WaveLevel> Accuracy::wave_levels(const Geometry& geometry) {
  std::vector<WaveLevel> levels;
  const std::uint64_t served = served_by_waves(geometry);
  if (served == 0) return levels;
  const Lists& lists = *geometry.targets->lists;
  int first = 0;
  while (first <= max_level && ((served >> first & 1) == 0 || !lists.acts_on(first))) ++first;
  // Points radiate more cheaply in finer cells, also where those do not act.
  const int last = std::min<int>(static_cast<int>(std::bit_width(served)) - 1,
                                 std::max(geometry.sources->depth(), geometry.targets->depth()));
  int nodes = 0;
  for (int level = last; level >= first; --level) {
    const double width = std::ldexp(geometry.rules.root.width(), -level);
    const std::optional<WaveDegree> found = wave_degree(geometry, level);
    const auto degree = found ? std::optional(found->degree) : std::nullopt;
    nodes = std::max(
        nodes, pattern_nodes(KernelAccess::shape(kernel_).wavenumber * width, degree.value_or(0)));
    levels.insert(levels.begin(),
                  {level, width, nodes, lists.acts_on(level) ? degree : std::nullopt});
  }
  return levels;
}

std::vector<double> Accuracy::widths_of(const Geometry& geometry) {
  if (kernel_.traits().homogeneity) return {1};
  std::vector<double> widths;
  for (int level = 0; level <= max_level; ++level) {
    const double width = std::ldexp(geometry.rules.root.width(), -level);
    // Images may act on any level within their range, and their proxies have such widths too.
    const bool has_images = geometry.cell && level >= 2 && width <= 2 * geometry.range &&
                            (widths.size() < 4 || level <= geometry.sources->depth() ||
                             level <= geometry.targets->depth());
    const bool acts = has_images || geometry.targets->lists->acts_on(level);
    if (acts && !wave_degree(geometry, level)) widths.push_back(width);
  }
  return widths;
}

Accuracy::Probed Accuracy::probe(double width, int first_order) {
  if (const auto known = probed_.find(width); known != probed_.end()) return known->second;
  const auto make = [&] { return sample(width, first_order); };
  return probed_[width] =
             memo_ == nullptr
                 ? make()
                 : memo_->probes.get(key_of(width, first_order, aim_, kernel_key_), make);
}

Accuracy::Probed Accuracy::sample(double width, int first_order) const {
  const double size = reference_size(kernel_, width);
  for (int order = first_order;; ++order) {
    const double limit = order < max_order ? aim_ * size : INFINITY;
    const double error = probe_error(kernel_, width, order, limit);
    if (error > limit) continue;
    return {order, error == 0 ? 0 : error / size, size};
  }
}

Accuracy::Probed Accuracy::probe(const Geometry& geometry) {
  const double root = kernel_.traits().homogeneity ? 0 : geometry.rules.root.width();
  if (std::exchange(probed_root_, root) != root) {
    probed_.clear();
    wave_degrees_.clear();
  }
  Probed worst{min_order, 0, 0};
  for (const double width : widths_of(geometry)) {
    const Probed level = probe(width, worst.order);
    worst = {std::max(worst.order, level.order), std::max(worst.error, level.error),
             std::max(worst.size, level.size)};
  }
  return worst;
}

int Accuracy::order(const Geometry& geometry) {
  if (const double error = wave_error(geometry);
      !options_.order && error > first_share * options_.tolerance) {
    fail(ErrorCode::unreachable_tolerance, "tolerance is ", options_.tolerance, ", but kernel '",
         kernel_.traits().name, "' allows no less than ", error / first_share,
         " for points that span ", wavelengths(kernel_, geometry.rules.root.width()),
         " wavelengths");
  }
  const std::vector<double> widths = widths_of(geometry);
  if (widths.empty()) return options_.order.value_or(min_order);
  const double widest = widths.front();
  check_wavelengths(kernel_, widest, options_.tolerance, is_open(geometry) ? widest_wave_cell : 0);
  if (options_.order) return *options_.order;
  const auto [order, error, size] = probe(geometry);
  if (error <= first_share * options_.tolerance) return order;
  std::ostringstream where;
  if (!kernel_.traits().homogeneity) where << " in cells of width up to " << widest;
  if (const double waves = wavelengths(kernel_, widest); waves != 0) {
    where << ", which span " << waves << " wavelengths";
  }
  fail(ErrorCode::unreachable_tolerance, "tolerance is ", options_.tolerance, ", but at order ",
       max_order, ", which is the limit, kernel '", kernel_.traits().name, "' allows no less than ",
       error / first_share, where.str());
}

int Accuracy::nearest_order(const Geometry& geometry) {
  return options_.order ? *options_.order : probe(geometry).order;
}

bool Accuracy::is_within_reach(const Geometry& geometry) {
  return aim_ >= limits_of(in_float_).aim && probe(geometry).error <= 4 * aim_ &&
         wave_error(geometry) <= std::max(4 * aim_, first_share * options_.tolerance);
}

bool Accuracy::allows_float(const Geometry& geometry, double stretch) {
  constexpr Limits limits = limits_of(true);
  if (options_.tolerance < limits.tolerance || aim_ < limits.aim) return false;
  // A kernel that is flat across a leaf has a gradient that only a check would find to be rounding.
  if (options_.derivatives && !kernel_.traits().homogeneity) return false;
  // From the root's width down to that of close pairs, with up to three derivatives.
  const double decades = 30 - 3 * std::abs(std::log10(stretch));
  const double root = geometry.rules.root.width();
  const double size = std::log10(widths_of(geometry).empty() ? reference_size(kernel_, root)
                                                             : probe(geometry).size);
  return std::ranges::all_of(
      std::array{root, std::ldexp(root, -geometry.sources->depth() - 8)}, [&](double width) {
        const double length = std::log10(width);
        return std::abs(size + kernel_.traits().homogeneity.value_or(0) * length) +
                   3 * std::abs(length) <
               decades;
      });
}

double Accuracy::setup_seconds(const Geometry& geometry) {
  // Without mirrors there are more operators, and their modes are not split into classes.
  const double seconds = odd_axes(kernel_.traits()) ? 7e-6 : 1.1e-4;
  return seconds * std::pow(order(geometry), 4.5) * KernelAccess::shape(kernel_).entries() *
         static_cast<double>(widths_of(geometry).size());
}

bool Accuracy::prepare(const Geometry& geometry) {
  const int least = order(geometry);
  const double width = kernel_.traits().homogeneity ? 1 : geometry.rules.root.width();
  const std::uint64_t left_out = served_by_waves(geometry);
  if (operators_ && least <= operators_->order() && width == operators_->root_width() &&
      left_out == left_out_) {
    return false;
  }
  operators_ = make_operators(width, least, left_out);
  left_out_ = left_out;
  return true;
}

const Operators& Accuracy::operators() const {
  return operators_.value();  // NOLINT(bugprone-unchecked-optional-access): after `prepare`
}

double Accuracy::compression_tolerance() const {
  return std::max(compression_share * aim_, limits_of(in_float_).compression);
}

Operators Accuracy::make_operators(double root_width, int order, std::uint64_t left_out) const {
  const double tolerance = compression_tolerance();
  Operators operators(kernel_, root_width, {.order = order, .tolerance = tolerance});
  OperatorTuning tuning{.rank = options_.rank, .tolerance = {}, .planar = true};
  // A level on which the kernel has decayed takes few modes, and none if no pair there matters.
  if (!kernel_.traits().homogeneity) {
    tuning.tolerance = [kernel = kernel_, tolerance, root_width, left_out](double width) {
      constexpr double loosest = 0.25;
      const bool has_waves = (left_out >> std::ilogb(root_width / width) & 1) != 0;
      if (has_waves || has_decayed(kernel, width, tolerance)) return 1.0;
      return std::min(std::max(loosest, tolerance),
                      tolerance * reference_size(kernel, width) / probe_size(kernel, width));
    };
  }
  // A set for each level in both precisions, and some lattices.
  if (memo_ != nullptr)
    tuning.on_device = std::make_shared<Memo<std::shared_ptr<const void>>>(4 * max_level);
  OperatorsAccess::tune(operators, std::move(tuning));
  if (memo_ == nullptr) return operators;
  // These have built nothing yet.
  return memo_->operators.get(
      key_of(root_width, order, tolerance, options_.rank, left_out, kernel_key_),
      [&] { return operators; });
}

std::size_t AccuracyMemo::bytes() const {
  const auto nothing = [](const auto&) { return 0; };
  return probes.bytes(nothing) + wave_degrees.bytes(nothing) +
         operators.bytes(OperatorsAccess::bytes);
}

}  // namespace farfold::detail

#include "fmm/geometry/periodic_box.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <utility>

#include "core/fail.hpp"
#include "fmm/geometry/geometry.hpp"
#include "lattice/sums.hpp"
#include "physics/evaluate.hpp"

namespace farfold::detail {
namespace {

/// Of a cell's longest side to its shortest. It costs about one order.
constexpr double most_aspect = 1.3;
/// The near field takes the image of a source that is nearest to one target of a leaf. Near pairs
/// are up to two cells apart, so with this many leaves a period no other image comes close.
constexpr int least_leaves = 5;
/// All pairs of tiles act. With more, images are quicker.
constexpr int most_tiles = 48;
/// As in an open root.
constexpr double padding = 1.03;

using Cells = std::array<int, 3>;

/// The shortest and the longest side of a cell.
std::pair<double, double> sides_of(const Point& period, const Cells& cells) {
  std::pair<double, double> sides = {std::numeric_limits<double>::infinity(), 0};
  for (int axis = 0; axis < 3; ++axis) {
    if (period[axis] == 0) continue;
    const double side = period[axis] / cells[axis];
    sides = {std::min(sides.first, side), std::max(sides.second, side)};
  }
  return sides;
}

/// The fewest cells that are nearly cubes, and of those the most nearly.
std::optional<Tiling> cut_into_tiles(const Point& period) {
  // Eight have half the error of one.
  if (period[0] == period[1] && period[1] == period[2])
    return Tiling{period, {2, 2, 2}, period[0] / 2, 0};
  const auto most = [&](int axis, int room) { return period[axis] == 0 ? 1 : room; };
  Cells best{};
  std::pair<int, double> least = {most_tiles + 1, 0};
  for (int x = 1; x <= most(0, most_tiles); ++x) {
    for (int y = 1; y <= most(1, most_tiles / x); ++y) {
      for (int z = 1; z <= most(2, most_tiles / x / y); ++z) {
        const auto [shortest, longest] = sides_of(period, {x, y, z});
        const std::pair cost = {x * y * z, longest / shortest};
        if (cost.second > most_aspect || cost >= least) continue;
        least = cost;
        best = {x, y, z};
      }
    }
  }
  if (least.first > most_tiles) return std::nullopt;
  for (int axis = 0; axis < 3; ++axis) best[axis] = period[axis] == 0 ? 0 : best[axis];
  return Tiling{period, best, sides_of(period, best).first, 0};
}

/// The levels from the top cells to the coarsest leaves.
int least_depth(const Tiling& tiling) {
  int depth = 1;
  for (const int cells : tiling.cells) {
    while (cells != 0 && cells << depth < least_leaves) ++depth;
  }
  return depth;
}

bool are_alike(const Point& a, const Point& b) {
  return std::ranges::all_of(std::array{0, 1, 2}, [&](int axis) {
    return std::abs(a[axis] - b[axis]) <= 4 * std::numeric_limits<double>::epsilon();
  });
}

/// Weak screening gives the images a mean that dwarfs the rest, and that neutral charges cancel.
void check_screening(const Kernel& kernel, const Point& period, double tolerance, bool is_float) {
  const KernelShape& shape = KernelAccess::shape(kernel);
  if (shape.family != Family::yukawa) return;
  const double length = std::ranges::max(period);
  const auto open = static_cast<double>(std::ranges::count(period, 0.0));
  const double mean = 4 * std::numbers::pi / std::pow(shape.kappa * length, 2 - open);
  const double least = 4 * mean * (is_float ? 0x1p-24 : 0x1p-53);
  if (open == 2 || tolerance >= least) return;
  fail(ErrorCode::unreachable_tolerance, "tolerance is ", tolerance,
       ", but with kappa times the period at ", shape.kappa * length, ", ",
       is_float ? "float" : "double", " gives no less than ", least);
}

}  // namespace

void check_period(const Lattice& lattice, bool neutralise, const MappedKernel& kernel) {
  const int periods = lattice.periods();
  const std::string& name = kernel.base.traits().name;
  if (neutralise && periods != 3) {
    fail(periods == 0 ? ErrorCode::invalid_argument : ErrorCode::unsupported,
         "neutralise is set, but a uniform background needs three periods, and there are ",
         periods);
  }
  if (neutralise && !needs_neutral_charges(kernel.base) &&
      KernelAccess::shape(kernel.base).family != Family::stokeslet) {
    fail(ErrorCode::unsupported, "neutralise is set, but kernel '", name,
         "' has no background: only laplace and stokeslet do");
  }
  if (periods != 0 && kernel.map.is_set) {
    fail(ErrorCode::unsupported, "kernel '", name,
         "' has an anisotropy, which periodic boxes do not support");
  }
}

PeriodicBox::PeriodicBox(const MappedKernel& kernel, const FmmOptions& options, bool is_float,
                         bool is_derivative)
    : lattice_(options.period) {
  check_period(lattice_, options.neutralise, kernel);
  if (!is_set()) return;
  refuses_net_charge_ = needs_neutral_charges(kernel.base) && !options.neutralise && !is_derivative;
  if (2 * options.near_radius >= lattice_.shortest()) {
    fail(ErrorCode::unsupported, "near_radius is ", options.near_radius,
         ", but in this periodic box it must be less than ", lattice_.shortest() / 2);
  }
  if (!(options.tolerance > 0)) return;  // `Accuracy` refuses it
  try {
    require_lattice_sum(kernel.base, lattice_, options.tolerance);
  } catch (const Error& error) {
    if (!is_derivative || error.code() != ErrorCode::unsupported) throw;
    return;  // the tiles' table cannot hold it, but the images may
  }
  check_screening(kernel.base, lattice_.lengths(), options.tolerance, is_float);
  const auto tiling = lattice_.is_aligned ? cut_into_tiles(lattice_.lengths()) : std::nullopt;
  if (!tiling || options.near_radius >= std::ldexp(tiling->width, -least_depth(*tiling))) return;
  tiling_ = tiling;
  for (int axis = 0; axis < 3; ++axis) stretch_[axis] = tiling->side(axis) / tiling->width;
  if (are_alike(stretch_, unstretched)) stretch_ = unstretched;
}

void PeriodicBox::follow(const PeriodicBox& before, const Kernel& kernel) {
  const bool scales = kernel.traits().homogeneity.has_value();
  if (scales && stretch_ == unstretched) return;
  if (before.tiling_ &&
      (scales ? are_alike(stretch_, before.stretch_) : lattice_ == before.lattice_)) {
    stretch_ = before.stretch_;
    return;
  }

  tiling_.reset();
  stretch_ = unstretched;
}

Wrapping PeriodicBox::wrapping() const {
  if (tiling_) return {lattice_, {tiling_->seam(0), tiling_->seam(1), tiling_->seam(2)}};
  // Points that are given in the cell stay there, with those that rounding put just before 0. A
  // seam through a layer of molecules would charge the faces, which costs digits.
  constexpr double end = 1 - 1e-4;
  const Point lengths = lattice_.lengths();
  return {lattice_, {end * lengths[0], end * lengths[1], end * lengths[2]}};
}

std::optional<TreeRules> PeriodicBox::tiled_rules(const Box& points, std::int64_t leaf_size) const {
  if (!tiling_) return std::nullopt;
  const Box box = points.low[0] > points.high[0] ? Box{} : points;
  Tiling tiling = *tiling_;
  Point counts{};
  for (int axis = 0; axis < 3; ++axis) {
    const double extent = (box.high[axis] - box.low[axis]) / tiling.width;
    counts[axis] = lattice_.repeats[axis] ? tiling.cells[axis] : std::floor(padding * extent) + 1;
  }
  if (counts[0] * counts[1] * counts[2] > most_tiles) return std::nullopt;
  for (int axis = 0; axis < 3; ++axis) {
    tiling.cells[axis] = static_cast<int>(counts[axis]);
    while (1 << tiling.level < tiling.cells[axis]) ++tiling.level;
  }
  const int least_level = tiling.level + least_depth(*tiling_);
  return TreeRules{
      {box, tiling}, leaf_size, least_level, least_level, {tiling.level, tiling_->cells}};
}

}  // namespace farfold::detail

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
Cells cut_into_cells(const Point& period) {
  if (is_cube(period)) return {2, 2, 2};
  const auto most = [&](int axis, int room) { return period[axis] == 0 ? 1 : room; };
  Cells best{};
  std::pair<int, double> least = {max_top_cells + 1, 0};
  for (int x = 1; x <= most(0, max_top_cells); ++x) {
    for (int y = 1; y <= most(1, max_top_cells / x); ++y) {
      for (int z = 1; z <= most(2, max_top_cells / x / y); ++z) {
        const auto [shortest, longest] = sides_of(period, {x, y, z});
        const std::pair cost = {x * y * z, longest / shortest};
        if (cost.second > most_aspect || cost >= least) continue;
        least = cost;
        best = {x, y, z};
      }
    }
  }
  if (least.first > max_top_cells) {
    fail(ErrorCode::unsupported, "period is (", period[0], ", ", period[1], ", ", period[2],
         "), but the box must divide into at most ", max_top_cells, " cells that are nearly cubes");
  }
  for (int axis = 0; axis < 3; ++axis) best[axis] = period[axis] == 0 ? 0 : best[axis];
  return best;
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

PeriodicBox::PeriodicBox(const MappedKernel& kernel, const FmmOptions& options, bool is_float)
    : lattice_(options.period) {
  check_period(lattice_, options.neutralise, kernel);
  if (!lattice_.is_aligned) fail(ErrorCode::unsupported, "oblique cells are not built yet");
  tiling_.period = lattice_.lengths();
  if (!is_set()) return;
  tiling_.cells = cut_into_cells(period());
  tiling_.width = sides_of(period(), tiling_.cells).first;
  refuses_net_charge_ = needs_neutral_charges(kernel.base) && !options.neutralise;
  if (const double leaf = std::ldexp(tiling_.width, -least_depth()); options.near_radius >= leaf) {
    fail(ErrorCode::unsupported, "near_radius is ", options.near_radius,
         ", but in this periodic box it must be less than ", leaf);
  }
  if (!(options.tolerance > 0)) return;  // `Accuracy` refuses it
  require_lattice_sum(on_cubes(kernel.base), tiling_.width, tiling_.cells, options.tolerance);
  check_screening(kernel.base, period(), options.tolerance, is_float);
}

Kernel PeriodicBox::on_cubes(const Kernel& kernel) const {
  std::array<std::array<double, 3>, 3> stretch{};
  bool cubes = true;
  for (int axis = 0; axis < 3; ++axis) {
    stretch[axis][axis] = is_set() ? tiling_.side(axis) / tiling_.width : 1;
    cubes = cubes && stretch[axis][axis] - 1 <= 4 * std::numeric_limits<double>::epsilon();
  }
  return cubes ? kernel : kernel.with_anisotropy(stretch);
}

Wrapping PeriodicBox::wrapping() const {
  return {lattice_, {tiling_.seam(0), tiling_.seam(1), tiling_.seam(2)}};
}

int PeriodicBox::least_depth() const {
  int depth = 1;
  for (const int cells : tiling_.cells) {
    while (cells != 0 && cells << depth < least_leaves) ++depth;
  }
  return depth;
}

TreeRules PeriodicBox::rules(const Box& points, std::int64_t leaf_size) const {
  const Box box = points.low[0] > points.high[0] ? Box{} : points;
  Tiling tiling = tiling_;
  Point counts{};
  for (int axis = 0; axis < 3; ++axis) {
    const double extent = (box.high[axis] - box.low[axis]) / tiling.width;
    counts[axis] = period()[axis] != 0 ? tiling.cells[axis] : std::floor(padding * extent) + 1;
  }
  if (counts[0] * counts[1] * counts[2] > max_top_cells) {
    fail(ErrorCode::unsupported, "the periods and the points' reach along the open axes take ",
         counts[0], " x ", counts[1], " x ", counts[2], " cells of width ", tiling.width,
         ", but the limit is ", max_top_cells, " cells");
  }
  for (int axis = 0; axis < 3; ++axis) {
    tiling.cells[axis] = static_cast<int>(counts[axis]);
    while (1 << tiling.level < tiling.cells[axis]) ++tiling.level;
  }
  const int least_level = tiling.level + least_depth();
  return {{box, tiling}, leaf_size, least_level, least_level, {tiling.level, tiling_.cells}};
}

}  // namespace farfold::detail

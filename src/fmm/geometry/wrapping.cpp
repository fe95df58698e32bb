#include "fmm/geometry/wrapping.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>

#include "fmm/geometry/point_tree.hpp"
#include "tree/backend/dispatch.hpp"
#include "tree/build_octree.hpp"

namespace farfold::detail {
namespace {

/// Of the sum of two coordinates: four roundings, in the points, the period and its multiple.
constexpr double float_rounding = 0x1p-22;
constexpr double double_rounding = 0x1p-51;
/// Of a period. Few points are near the faces of cells that are far wider than the rounding, but a
/// far outlier must not crowd all other points into a few.
constexpr double finest_cell = 0x1p-40;
constexpr double widest_cell = 0x1p-8;

PointArray wrapped_copy(Workspace& workspace, const Wrapping& wrapping, PointArray points,
                        PointArray kept = {}) {
  const PointArray copy{workspace.take<Point>(points.size, "the wrapped points"), false,
                        points.size};
  FARFOLD_FOR_DEVICE(workspace.device(), wrap_points)(workspace, points, wrapping.lattice,
                                                      wrapping.seam, copy, kept);
  return copy;
}

/// The fractions of a box's corners.
Box fractions_of(const Lattice& lattice, const Box& box) {
  Box fractions{};
  for (int axis = 0; axis < 3; ++axis) {
    for (int i = 0; i < 3; ++i) {
      const double dual = lattice.duals[axis][i];
      fractions.low[axis] += std::min(dual * box.low[i], dual * box.high[i]);
      fractions.high[axis] += std::max(dual * box.low[i], dual * box.high[i]);
    }
  }
  return fractions;
}

/// Sets the search's slack, and returns whether a point may be a lattice vector from a source.
bool may_find(CopySearch& search, double rounding) {
  const Lattice& lattice = search.lattice;
  search.rounding = rounding;
  Point sizes{};
  for (int axis = 0; axis < 3; ++axis) {
    const auto size = [&](const Box& box) { return std::max(-box.low[axis], box.high[axis]); };
    const double both = std::max(size(search.points) + size(search.sources), search.least[axis]);
    for (int i = 0; i < 3; ++i) sizes[i] += both * std::abs(lattice.vectors[axis][i]);
  }
  bool spans = false;
  for (int axis = 0; axis < 3; ++axis) {
    const auto [x, y, z] = lattice.duals[axis];
    search.slack[axis] = 2 * rounding * dot(sizes, {std::abs(x), std::abs(y), std::abs(z)});
    const double span = std::max(search.points.high[axis] - search.sources.low[axis],
                                 search.sources.high[axis] - search.points.low[axis]);
    spans = spans || (lattice.repeats[axis] && span + search.slack[axis] >= 1);
  }
  return spans;
}

Digits digits_of(Workspace& workspace, PointArray points, PointArray sources) {
  if (sources.digits != Digits::as_shown) return sources.digits;
  const auto were_floats = [&](PointArray array) {
    return FARFOLD_FOR_DEVICE(workspace.device(), fit_in_floats)(workspace, array);
  };
  return points.is_float || sources.is_float || (were_floats(sources) && were_floats(points))
             ? Digits::of_floats
             : Digits::of_doubles;
}

/// Nothing if no point can be a lattice vector from a source.
std::optional<CopySearch> plan_search(Workspace& workspace, const Lattice& lattice,
                                      const GivenPoints& points, const GivenPoints& sources) {
  if (points.points.size == 0 || sources.points.size == 0) return std::nullopt;
  CopySearch search{lattice,
                    0,
                    {},
                    {},
                    {},
                    fractions_of(lattice, points.box),
                    fractions_of(lattice, sources.box)};
  const Point lengths = lattice.lengths();
  for (int axis = 0; axis < 3; ++axis) {
    if (!lattice.repeats[axis]) continue;
    // A long oblique vector's rounding would blur all three coordinates.
    search.least[axis] = lattice.is_aligned ? 1 : lattice.shortest() / lengths[axis];
  }
  if (!may_find(search, float_rounding)) return std::nullopt;
  if (!lattice.is_aligned) {
    const auto bound = [&](PointArray array) {
      return FARFOLD_FOR_DEVICE(workspace.device(), bound_along)(workspace, array,
                                                                 std::to_array(lattice.duals));
    };
    search.sources = bound(sources.points);
    search.points = &points == &sources ? search.sources : bound(points.points);
    if (!may_find(search, float_rounding)) return std::nullopt;
  }
  if (!may_find(search,
                copy_rounding(lattice, digits_of(workspace, points.points, sources.points))))
    return std::nullopt;
  for (int axis = 0; axis < 3; ++axis) {
    const double unit = lattice.repeats[axis] ? 1 : lattice.shortest();
    search.slack[axis] = std::max(search.slack[axis], 2 * search.rounding * unit);
    search.cells[axis] =
        std::floor(1 / std::clamp(16 * search.slack[axis] / unit, finest_cell, widest_cell)) / unit;
  }
  return search;
}

}  // namespace

double copy_rounding(const Lattice& lattice, Digits digits) {
  if (digits == Digits::of_floats) return float_rounding;
  return std::min(double_rounding * (lattice.is_aligned ? 1 : 2) * lattice.skew, float_rounding);
}

PointArray Wrapping::sources(Workspace& workspace, const GivenPoints& given,
                             PointArray kept) const {
  const PointArray copy = wrapped_copy(workspace, *this, given.points, kept);
  if (const auto search = plan_search(workspace, lattice, given, given)) {
    FARFOLD_FOR_DEVICE(workspace.device(), merge_copies)(workspace, *search, given.points, copy,
                                                         given.points, copy);
  }
  return copy;
}

PointArray Wrapping::targets(Workspace& workspace, const GivenPoints& given,
                             const GivenPoints& from,
                             const std::function<PointArray()>& wrapped) const {
  const PointArray copy = wrapped_copy(workspace, *this, given.points);
  if (const auto search = plan_search(workspace, lattice, given, from)) {
    const Workspace::Frame frame(workspace);
    FARFOLD_FOR_DEVICE(workspace.device(), merge_copies)(workspace, *search, from.points, wrapped(),
                                                         given.points, copy);
  }
  return copy;
}

}  // namespace farfold::detail

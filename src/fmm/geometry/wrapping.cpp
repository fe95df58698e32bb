#include "fmm/geometry/wrapping.hpp"

#include <algorithm>
#include <cmath>
#include <optional>

#include "fmm/geometry/point_tree.hpp"
#include "lattice/sums.hpp"
#include "tree/backend/dispatch.hpp"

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

/// Nothing if no point can be a period from a source.
std::optional<CopySearch> plan_search(Workspace& workspace, const Point& period,
                                      const GivenPoints& points, const GivenPoints& sources) {
  if (points.points.size == 0 || sources.points.size == 0) return std::nullopt;
  const auto slack = [&](int axis, double rounding) {
    const auto size = [&](const Box& box) { return std::max(-box.low[axis], box.high[axis]); };
    return rounding * std::max(size(points.box) + size(sources.box), period[axis]);
  };
  const auto span_a_period = [&](double rounding) {
    return std::ranges::any_of(std::array{0, 1, 2}, [&](int axis) {
      const double span = std::max(points.box.high[axis] - sources.box.low[axis],
                                   sources.box.high[axis] - points.box.low[axis]);
      return period[axis] != 0 && span + slack(axis, rounding) >= period[axis];
    });
  };
  if (!span_a_period(float_rounding)) return std::nullopt;
  const auto were_floats = [&](PointArray array) {
    return FARFOLD_FOR_DEVICE(workspace.device(), fit_in_floats)(workspace, array);
  };
  const bool coarse = points.points.is_float || sources.points.is_float ||
                      (were_floats(sources.points) && were_floats(points.points));
  CopySearch search{period,     coarse ? float_rounding : double_rounding, {}, {}, points.box,
                    sources.box};
  if (!span_a_period(search.rounding)) return std::nullopt;
  for (int axis = 0; axis < 3; ++axis) {
    const double length = period[axis] != 0 ? period[axis] : shortest_period(period);
    search.slack[axis] = std::max(slack(axis, search.rounding), search.rounding * length);
    search.cells[axis] =
        std::floor(1 / std::clamp(32 * search.slack[axis] / length, finest_cell, widest_cell));
  }
  return search;
}

}  // namespace

PointArray Wrapping::sources(Workspace& workspace, const GivenPoints& given,
                             PointArray kept) const {
  const PointArray copy = wrapped_copy(workspace, *this, given.points, kept);
  if (const auto search = plan_search(workspace, lattice.lengths(), given, given)) {
    FARFOLD_FOR_DEVICE(workspace.device(), merge_copies)(workspace, *search, given.points, copy,
                                                         given.points, copy);
  }
  return copy;
}

PointArray Wrapping::targets(Workspace& workspace, const GivenPoints& given,
                             const GivenPoints& from,
                             const std::function<PointArray()>& wrapped) const {
  const PointArray copy = wrapped_copy(workspace, *this, given.points);
  if (const auto search = plan_search(workspace, lattice.lengths(), given, from)) {
    const Workspace::Frame frame(workspace);
    FARFOLD_FOR_DEVICE(workspace.device(), merge_copies)(workspace, *search, from.points, wrapped(),
                                                         given.points, copy);
  }
  return copy;
}

}  // namespace farfold::detail

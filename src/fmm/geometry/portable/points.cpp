// Copies of points between orders, precisions and coordinates.

#include <cmath>

#include "fmm/geometry/point_tree.hpp"
#include "tree/portable/store.hpp"

namespace farfold::detail::FARFOLD_BACKEND {

void gather_points(Workspace& workspace, PointArray points, const std::int32_t* picks,
                   PointArray to) {
  for_each(workspace, to.size, [=] FARFOLD_WORKER(std::int64_t i) {
    store(to, i, points[picks != nullptr ? picks[i] : i]);
  });
}

bool are_equal(Workspace& workspace, PointArray a, PointArray b) {
  const Counts<1> first = minima<1>(workspace, a.size, [=] FARFOLD_WORKER(std::int64_t i) {
    const Point x = a[i];
    const Point y = b[i];
    return Counts<1>{x[0] == y[0] && x[1] == y[1] && x[2] == y[2] ? no_index : i};
  });
  return first[0] == no_index;
}

PointArray unsort_points(Workspace& workspace, const PointTree& tree) {
  const PointArray points = tree.points;
  const std::int32_t* order = tree.order.data();
  PointArray copy = points;
  copy.first = workspace.take<std::byte>(copy.bytes(), "the sources");
  for_each(workspace, copy.size,
           [=] FARFOLD_WORKER(std::int64_t i) { store(copy, order[i], points[i]); });
  return copy;
}

void wrap_points(Workspace& workspace, PointArray points, Lattice lattice, Point seam,
                 PointArray to, PointArray kept) {
  const Point period = lattice.lengths();
  for_each(workspace, to.size, [=] FARFOLD_WORKER(std::int64_t i) {
    Point x = points[i];
    if (i < kept.size) store(kept, i, x);
    // The second turn mends what the first one's rounding leaves of a point that is very far away.
    for (int turn = 0; !lattice.is_aligned && turn < 2; ++turn) {
      Point counts{};
      for (int axis = 0; axis < 3 && lattice.repeats[axis]; ++axis) {
        counts[axis] = std::ceil(seam[axis] / period[axis] - lattice.fraction(x, axis)) - 1;
      }
      x = lattice.shifted(x, counts);
    }
    for (int axis = 0; lattice.is_aligned && axis < 3; ++axis) {
      const double length = period[axis];
      if (length == 0) continue;
      if (std::fabs(x[axis]) >= length) x[axis] = std::fmod(x[axis], length);
      // Only this step rounds, and it may reach the seam.
      if (x[axis] < seam[axis] - length) x[axis] += length;
      if (x[axis] >= seam[axis]) x[axis] -= length;
    }
    store(to, i, x);
  });
}

void map_points(Workspace& workspace, PointArray points, PointMap map, PointArray to) {
  for_each(workspace, to.size, [=] FARFOLD_WORKER(std::int64_t i) {
    Point given = {};
    for (int axis = 0; axis < points.dimension; ++axis) {
      const std::int64_t at = points.dimension * i + axis;
      given[axis] = points.is_float ? static_cast<const float*>(points.first)[at]
                                    : static_cast<const double*>(points.first)[at];
    }
    Point mapped = given;
    for (int axis = 0; map.is_set && axis < 3; ++axis) {
      const double* row = map.matrix[axis];
      mapped[axis] = row[0] * given[0] + row[1] * given[1] + row[2] * given[2];
    }
    store(to, i, mapped);
  });
}

}  // namespace farfold::detail::FARFOLD_BACKEND

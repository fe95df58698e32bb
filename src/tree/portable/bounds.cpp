// The box around a set of points, in the same pass that checks them.

#include <cmath>
#include <cstring>

#include "core/fail.hpp"
#include "core/nvtx_range.hpp"
#include "tree/backend/backend.hpp"
#include "tree/build_octree.hpp"

namespace farfold::detail::FARFOLD_BACKEND {
namespace {

/// Reverses the order of the negative numbers, whose bits hold a sign and a magnitude.
FARFOLD_HOST_DEVICE std::int64_t mirror_negative(std::int64_t bits) {
  return bits < 0 ? bits ^ no_index : bits;
}

/// An integer that sorts as `value` does.
FARFOLD_WORKER std::int64_t to_ordered(double value) {
  std::int64_t bits = 0;
  std::memcpy(&bits, &value, sizeof(bits));
  return mirror_negative(bits);
}

double from_ordered(std::int64_t ordered) {
  const std::int64_t bits = mirror_negative(ordered);
  double value = 0;
  std::memcpy(&value, &bits, sizeof(value));
  return value;
}

/// From the least of each coordinate, and of each negated one.
Box box_of(const std::int64_t* least) {
  return {{from_ordered(least[0]), from_ordered(least[1]), from_ordered(least[2])},
          {-from_ordered(least[3]), -from_ordered(least[4]), -from_ordered(least[5])}};
}

Point read_point(Workspace& workspace, PointArray points, std::int64_t index) {
  auto* copy = workspace.take<Point>(1, "a point");
  for_each(workspace, 1, [=] FARFOLD_WORKER(std::int64_t /*only*/) { *copy = points[index]; });
  return workspace.read(copy);
}

}  // namespace

Box bound_points(Workspace& workspace, PointArray points, std::string_view name) {
  const NvtxRange range("tree: bounds");
  const Counts<7> least = minima<7>(workspace, points.size, [=] FARFOLD_WORKER(std::int64_t i) {
    const Point p = points[i];
    const bool finite = std::isfinite(p[0]) && std::isfinite(p[1]) && std::isfinite(p[2]);
    return Counts<7>{to_ordered(p[0]),  to_ordered(p[1]),  to_ordered(p[2]),     to_ordered(-p[0]),
                     to_ordered(-p[1]), to_ordered(-p[2]), finite ? no_index : i};
  });
  if (const std::int64_t bad = least[6]; bad != no_index) {
    const auto [x, y, z] = read_point(workspace, points, bad);
    fail(ErrorCode::not_finite, name, "[", bad, "] = (", x, ", ", y, ", ", z, ") is not finite");
  }
  return box_of(least.data());
}

Box bound_along(Workspace& workspace, PointArray points, std::array<Point, 3> axes) {
  const Counts<6> least = minima<6>(workspace, points.size, [=] FARFOLD_WORKER(std::int64_t i) {
    const Point p = points[i];
    Counts<6> ends{};
    for (int k = 0; k < 3; ++k) {
      const double along = p[0] * axes[k][0] + p[1] * axes[k][1] + p[2] * axes[k][2];
      ends[k] = to_ordered(along);
      ends[3 + k] = to_ordered(-along);
    }
    return ends;
  });
  return box_of(least.data());
}

}  // namespace farfold::detail::FARFOLD_BACKEND

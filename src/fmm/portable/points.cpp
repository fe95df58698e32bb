// Copies of points and values between orders and precisions.

#include "fmm/point_tree.hpp"
#include "tree/backend/backend.hpp"

namespace farfold::detail::FARFOLD_BACKEND {
namespace {

FARFOLD_WORKER std::int64_t first_value(const RealArray& array, std::int64_t entry, int stride) {
  return (array.order != nullptr ? array.order[entry] : entry) * stride;
}

RealArray coordinates(PointArray points, const std::int32_t* order) {
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast): only the copy's target is written
  return {const_cast<void*>(points.first), points.is_float, order};
}

}  // namespace

void copy_values(Workspace& workspace, std::int64_t count, int width, RealArray from,
                 int from_stride, RealArray to, int to_stride) {
  for_each(workspace, count, [=] FARFOLD_WORKER(std::int64_t entry) {
    const std::int64_t in = first_value(from, entry, from_stride);
    const std::int64_t out = first_value(to, entry, to_stride);
    double values[3] = {};
    for (int i = 0; i < 3; ++i) {
      if (i == width) break;
      values[i] = from.is_float ? static_cast<const float*>(from.first)[in + i]
                                : static_cast<const double*>(from.first)[in + i];
    }
    for (int i = 0; i < 3; ++i) {
      if (i == width) break;
      if (to.is_float) {
        static_cast<float*>(to.first)[out + i] = static_cast<float>(values[i]);
      } else {
        static_cast<double*>(to.first)[out + i] = values[i];
      }
    }
  });
}

void gather_points(Workspace& workspace, PointArray points, const std::int32_t* picks,
                   PointArray to) {
  copy_values(workspace, to.size, 3, coordinates(points, picks), 3, coordinates(to, nullptr), 3);
}

PointArray unsort_points(Workspace& workspace, const PointTree& tree) {
  PointArray copy = tree.points;
  copy.first = workspace.take<std::byte>(copy.bytes(), "the sources");
  copy_values(workspace, copy.size, 3, coordinates(tree.points, nullptr), 3,
              coordinates(copy, tree.order.data()), 3);
  return copy;
}

}  // namespace farfold::detail::FARFOLD_BACKEND

#pragma once

#include <cstdint>

#include "core/point_array.hpp"
#include "tree/backend/backend.hpp"

namespace farfold::detail::FARFOLD_BACKEND {

FARFOLD_WORKER inline void store(PointArray to, std::int64_t index, const Point& point) {
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast): a copy's target is the library's own
  void* const first = const_cast<void*>(to.first);
  for (int axis = 0; axis < 3; ++axis) {
    if (to.is_float) {
      static_cast<float*>(first)[3 * index + axis] = static_cast<float>(point[axis]);
    } else {
      static_cast<double*>(first)[3 * index + axis] = point[axis];
    }
  }
}

}  // namespace farfold::detail::FARFOLD_BACKEND

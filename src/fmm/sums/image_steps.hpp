#pragma once

// The step of fmm/sums/image_sum.cpp, for `for_each_row`.

#include <cstdint>

#include "core/point_array.hpp"

namespace farfold::detail {

/// Copies of the targets, each some whole periods away. A row is [shift][target].
struct ShiftTargets {
  static constexpr int lanes = 1;
  static constexpr int most_shifts = 256;

  const Point* targets;
  std::int64_t count;
  const std::int32_t* own_sources;  ///< as in `DirectJob`
  Point period;
  Point* shifted;
  std::int32_t* shifted_own;  ///< null without `exclude_self`
  std::int16_t shifts[most_shifts][3];

  FARFOLD_HOST_DEVICE void operator()(std::int64_t row, int /*lane*/, int /*width*/) const {
    const std::int64_t target = row % count;
    const std::int16_t* const shift = shifts[row / count];
    for (int axis = 0; axis < 3; ++axis) {
      shifted[row][axis] = targets[target][axis] + shift[axis] * period[axis];
    }
    if (shifted_own == nullptr) return;
    shifted_own[row] =
        own_sources != nullptr ? own_sources[target] : static_cast<std::int32_t>(target);
  }
};

}  // namespace farfold::detail

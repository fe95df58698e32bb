#pragma once

// The step of fmm/check/pruning.cpp, for `for_each_row`.

#include <cmath>
#include <cstdint>

#include "core/point_array.hpp"
#include "m2l/for_each_row.hpp"

namespace farfold::detail {

/// Consecutive points along the curve.
struct PointBlock {
  Point low, high;    ///< of their box
  Point first, last;  ///< points
  /// The sums of the sizes of their charges, and of their dipoles.
  double strengths[2];
};

/// A row is a block.
struct BoundBlocks {
  static constexpr int lanes = 32;

  PointArray points;
  std::int64_t block_size;
  const double* inputs;  ///< as `DirectJob::charges`
  int components;        ///< 0 for targets
  int values;            ///< of a component
  PointBlock* blocks;

  FARFOLD_HOST_DEVICE void operator()(std::int64_t row, int lane, int width) const {
    const std::int64_t begin = row * block_size;
    const std::int64_t end = begin + block_size < points.size ? begin + block_size : points.size;
    PointBlock block{points[begin], points[begin], points[begin], points[end - 1], {0, 0}};
    for (std::int64_t i = begin + lane; i < end; i += width) {
      for (int axis = 0; axis < 3; ++axis) {
        block.low[axis] = std::fmin(block.low[axis], points.coordinate(i, axis));
        block.high[axis] = std::fmax(block.high[axis], points.coordinate(i, axis));
      }
      for (int input = 0; input < components * values; ++input) {
        const double size = std::fabs(inputs[i * components * values + input]);
        (input % values == 0 ? block.strengths[0] : block.strengths[1]) += size;
      }
    }
    for (int axis = 0; axis < 3; ++axis) {
      block.low[axis] = -row_maximum(-block.low[axis]);
      block.high[axis] = row_maximum(block.high[axis]);
    }
    for (double& strength : block.strengths) strength = row_sum(strength);
    if (lane == 0) blocks[row] = block;
  }
};

}  // namespace farfold::detail

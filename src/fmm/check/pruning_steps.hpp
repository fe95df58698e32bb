#pragma once

// The step of fmm/check/pruning.cpp, for `for_each_row`.

#include <cmath>
#include <cstdint>

#include "fmm/sums/all_pairs_steps.hpp"

namespace farfold::detail {

/// Consecutive points along the curve.
struct PointBlock : Box {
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

  FARFOLD_STAGE void operator()(std::int64_t row, int lane, int width) const {
    const std::int64_t begin = row * block_size;
    const std::int64_t end = begin + block_size < points.size ? begin + block_size : points.size;
    double charges = 0;
    double dipoles = 0;
    const Box box = row_box(points, begin, end, lane, width);
    for (std::int64_t i = begin + lane; i < end; i += width) {
      for (int input = 0; input < components * values; ++input) {
        (input % values == 0 ? charges : dipoles) +=
            std::fabs(inputs[i * components * values + input]);
      }
    }
    const PointBlock block{
        box, points[begin], points[end - 1], {row_sum(charges), row_sum(dipoles)}};
    if (lane == 0) blocks[row] = block;
  }
};

}  // namespace farfold::detail

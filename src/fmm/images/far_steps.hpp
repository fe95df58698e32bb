#pragma once

// The steps of fmm/images/far_images.cpp, for `for_each_row`.

#include <array>
#include <cstdint>

#include "core/point_array.hpp"
#include "farfold/operators.hpp"
#include "m2l/for_each_row.hpp"

namespace farfold::detail {

/// Numbers the differences of two nodes. Mirroring both and swapping them keeps theirs.
FARFOLD_HOST_DEVICE inline int sample_of(int order, int to, int from) {
  if (to == from) return 0;
  const int low = to < from ? to : from;
  const int apart = to + from - 2 * low;
  const int mirrored = order - 1 - apart - low;
  // Pairs that are less far apart come first, (order - apart + 1) / 2 of each.
  const int before = order * order / 4 - (order - apart + 1) * (order - apart + 1) / 4;
  return 1 + 2 * (before + (low < mirrored ? low : mirrored)) + (to < from ? 1 : 0);
}

/// A row is a point of the table, as [x][y][z].
struct PlaceDifferences {
  static constexpr int lanes = 1;

  int samples;
  double differences[max_order * max_order / 2 + 1];
  std::array<Point, 3> sides;
  Point* points;

  FARFOLD_HOST_DEVICE void operator()(std::int64_t row, int /*lane*/, int /*width*/) const {
    const auto index = static_cast<int>(row);
    for (int i = 0; i < 3; ++i) {
      points[row][i] = differences[index / samples / samples] * sides[0][i] +
                       differences[index / samples % samples] * sides[1][i] +
                       differences[index % samples] * sides[2][i];
    }
  }
};

struct Subtract {
  static constexpr int lanes = 1;

  double* values;
  const double* less;

  FARFOLD_HOST_DEVICE void operator()(std::int64_t row, int /*lane*/, int /*width*/) const {
    values[row] -= less[row];
  }
};

/// A row is a result, as [component][node].
struct ApplyFarImages {
  static constexpr int lanes = 32;

  const double* table;  ///< [source component][x][y][z][target component]
  int samples, order;
  int sources, targets;
  bool transposed, conjugated;
  double factor;
  const double* inputs;
  double* outputs;

  FARFOLD_HOST_DEVICE void operator()(std::int64_t row, int lane, int width) const {
    const int p = order;
    const int node = static_cast<int>(row) % (p * p * p);
    const int own = static_cast<int>(row) / (p * p * p);
    const auto sample = [&](int of_result, int of_input) {
      return transposed ? sample_of(p, of_input, of_result) : sample_of(p, of_result, of_input);
    };
    double sum = 0;
    for (int line = lane; line < (transposed ? targets : sources) * p * p; line += width) {
      const int other = line / (p * p);
      const std::int64_t plane =
          (transposed ? own : other) * samples + sample(node / p / p, line / p % p);
      const double* const kernel =
          table + (transposed ? other : own) +
          (plane * samples + sample(node / p % p, line % p)) * samples * targets;
      double part = 0;
      for (int k = 0; k < p; ++k)
        part += kernel[sample(node % p, k) * targets] * inputs[line * p + k];
      sum += conjugated && (own + other) % 2 != 0 ? -part : part;
    }
    sum = row_sum(sum);
    if (lane == 0) outputs[row] = factor * sum;
  }
};

}  // namespace farfold::detail

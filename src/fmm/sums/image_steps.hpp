#pragma once

// The steps of fmm/sums/image_sum.cpp, for `for_each_row`.

#include <cmath>
#include <cstdint>

#include "fmm/arrays/read_ahead.hpp"
#include "lattice/lattice.hpp"
#include "m2l/for_each_row.hpp"
#include "point_values.hpp"

namespace farfold::detail {

/// Images of the targets. Shifts count from each target's first image whose fractions are at least
/// `least`. A row is [shift][target].
struct ShiftTargets {
  static constexpr int lanes = 1;
  static constexpr int most_shifts = 256;

  const Point* targets;
  std::int64_t count;
  const std::int32_t* own_sources;  ///< as in `DirectJob`
  Lattice lattice;
  Point least;
  PointArray origin;  ///< unless it is empty, the fractions are relative to its first point
  Point* shifted;
  std::int32_t* shifted_own;  ///< null without `exclude_self`
  std::int32_t shifts[most_shifts][3];

  FARFOLD_HOST_DEVICE void operator()(std::int64_t row, int /*lane*/, int /*width*/) const {
    const std::int64_t target = row % count;
    const std::int32_t* const shift = shifts[row / count];
    const Point zero = origin.size == 0 ? Point{} : origin[0];
    Point counts{};
    for (int axis = 0; axis < 3; ++axis) {
      if (!lattice.repeats[axis]) continue;
      const double at = lattice.fraction(targets[target], axis) - lattice.fraction(zero, axis);
      counts[axis] = std::ceil(least[axis] - at) + shift[axis];
    }
    shifted[row] = lattice.shifted(targets[target], counts);
    if (shifted_own == nullptr) return;
    shifted_own[row] =
        own_sources != nullptr ? own_sources[target] : static_cast<std::int32_t>(target);
  }
};

/// Sums the charges' gradients at their images, each times the point halfway to that image. A
/// pair's term here, and its term in the transposed sum, add up to q q r_a dK/dr_b. A row is an
/// entry of the virial.
struct SumMoments {
  static constexpr int lanes = row_block_threads;

  SourceValues inputs;
  const Point* points;
  std::int64_t count, shifts;
  const Point* shifted;  ///< [shift][point]
  const double* fields;  ///< [shift][point][potential and gradient]
  double factor;
  bool overwrite;
  double* nine;

  FARFOLD_STAGE void operator()(std::int64_t row, int lane, int width) const {
    const std::int64_t a = row / 3;
    const double origin = points[0][a];
    const auto moment = [&](std::int64_t i) {
      const double arm = ((points[i % count][a] - origin) + (shifted[i][a] - origin)) / 2;
      return inputs.charges.read(item_of(inputs.order, i % count), 0) * arm *
             fields[4 * i + 1 + row % 3];
    };
    double sum = 0;
    read_ahead(0, shifts * count, lane, width, moment,
               [&](std::int64_t, double part) { sum += part; });
    sum = factor * row_sum(sum, width);
    if (lane == 0) nine[row] = overwrite ? sum : nine[row] + sum;
  }
};

}  // namespace farfold::detail

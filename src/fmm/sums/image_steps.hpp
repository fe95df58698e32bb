#pragma once

// The steps of fmm/sums/image_sum.cpp, for `for_each_row`.

#include <cmath>
#include <cstdint>

#include "fmm/arrays/read_ahead.hpp"
#include "lattice/lattice.hpp"
#include "m2l/for_each_row.hpp"
#include "physics/strain_entry.hpp"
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
  const double* cores;        ///< as in `DirectProblem`
  double* shifted_cores;      ///< null without them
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
    if (cores != nullptr) shifted_cores[row] = cores[target];
    if (shifted_own == nullptr) return;
    shifted_own[row] =
        own_sources != nullptr ? own_sources[target] : static_cast<std::int32_t>(target);
  }
};

/// A virial, from the sums of `strain_of` its kernel at the sources. A row is an entry.
struct SumStrains {
  static constexpr int lanes = row_block_threads;

  SourceValues inputs;
  std::int64_t count;
  const double* fields;
  double* nine;

  FARFOLD_STAGE void operator()(std::int64_t row, int lane, int width) const {
    const int entry = strain_entry(static_cast<int>(row) / 3, static_cast<int>(row) % 3);
    const auto term = [&](std::int64_t i) {
      return inputs.charges.read(item_of(inputs.order, i), 0) * fields[9 * i + entry];
    };
    double sum = 0;
    read_ahead(0, count, lane, width, term, [&](std::int64_t, double part) { sum += part; });
    sum = row_sum(sum, width);
    if (lane == 0) nine[row] = -sum / 2;
  }
};

}  // namespace farfold::detail

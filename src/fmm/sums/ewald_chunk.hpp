#pragma once

// What the two parts of Ewald's sum share (fmm/sums/ewald_sum.cpp). Lengths are in units of the
// cutoff, except where they belong to the points. A step with `run<N>` takes a vector of sources at
// a time on a CPU.

#include <cstdint>

#include "farfold/p2p/elementary.hpp"
#include "lattice/split.hpp"
#include "m2l/for_each_row.hpp"
#include "point_values.hpp"

#ifdef __CUDA_ARCH__
#define FARFOLD_IN_REGISTERS _Pragma("unroll")
#else
#define FARFOLD_IN_REGISTERS
#endif

namespace farfold::detail {

/// Some of the sources, as columns.
struct SourceChunk {
  /// A slice, and so a chunk, has a whole number of these. The padding has no charge.
  static constexpr int granule = 32;
  /// After x, y and z come the cosine and the sine of each, and then [component][input].
  static constexpr int first_phase = 3;
  static constexpr int first_input = 9;

  double* columns;
  int stride;
  int granules;
  bool is_first;  ///< the steps overwrite their sums, where they would add to them

  [[nodiscard]] FARFOLD_HOST_DEVICE double* column(int index) const {
    return columns + std::int64_t{index} * stride;
  }
  [[nodiscard]] FARFOLD_HOST_DEVICE int slice_begin(std::int64_t slice, int slices) const {
    return static_cast<int>(granules * slice / slices) * granule;
  }
  /// Adds up a row's lanes, which then store a value each.
  template <int count, class Part>
  FARFOLD_HOST_DEVICE void deposit(const Part& part, int lane, int width, double* to) const {
    double kept = 0;
    FARFOLD_IN_REGISTERS
    for (int i = 0; i < count; ++i) {
      const double sum = row_sum(part(i).sum());
      if (i % width == lane) kept = sum;
      const int own = i - i % width + lane;
      if (((i + 1) % width == 0 || i + 1 == count) && own < count) {
        to[own] = is_first ? kept : to[own] + kept;
      }
    }
  }
};

/// The axes of the `value`-th second derivative among a field's values.
FARFOLD_HOST_DEVICE constexpr int first_axis(int value) {
  return value < 7 ? value - 4 : value / 9;
}
FARFOLD_HOST_DEVICE constexpr int second_axis(int value) {
  return value < 7 ? value - 4 : value == 7 ? 1 : 2;
}

}  // namespace farfold::detail

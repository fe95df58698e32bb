#pragma once

#include <cmath>
#include <cstdint>

#include "m2l/for_each_row.hpp"

namespace farfold::detail {

/// An L2 norm whose squares neither overflow nor underflow, by Blue's three sums. NaN and Inf
/// carry over.
class Norm {
 public:
  FARFOLD_HOST_DEVICE void add(double value) {
    const double size = std::fabs(value);
    if (size > 0x1p400) {
      large_ += (size * down) * (size * down);
    } else if (size < 0x1p-400) {
      small_ += (size * up) * (size * up);
    } else {
      middle_ += size * size;
    }
  }

  [[nodiscard]] FARFOLD_HOST_DEVICE double value() const {
    if (large_ != 0) return std::sqrt(large_ + middle_ * down * down) * up;
    if (middle_ > 0x1p-600) return std::sqrt(middle_);
    return std::sqrt(small_ + middle_ * up * up) * down;
  }

  /// Of all that the lanes of a row have added.
  [[nodiscard]] FARFOLD_HOST_DEVICE double of_row(int width = 32) const {
    Norm whole;
    whole.small_ = row_sum(small_, width);
    whole.middle_ = row_sum(middle_, width);
    whole.large_ = row_sum(large_, width);
    return whole.value();
  }

 private:
  static constexpr double up = 0x1p600;
  static constexpr double down = 0x1p-600;

  double small_ = 0, middle_ = 0, large_ = 0;
};

/// The norm of `value(i)` for `begin` <= i < `end`, which the lanes of a row share out. Plain
/// squares are quicker, and mostly in range.
template <class Value>
FARFOLD_HOST_DEVICE double row_norm(std::int64_t begin, std::int64_t end, int lane, int width,
                                    const Value& value) {
  double square = 0;
#ifndef __CUDACC__
#pragma omp simd reduction(+ : square)
#endif
  for (std::int64_t i = begin + lane; i < end; i += width) {
    const double x = value(i);
    square += x * x;
  }
  square = row_sum(square, width);
  if (square > 0x1p-800 && square < 0x1p800) return std::sqrt(square);  // alike on all lanes
  Norm norm;
  for (std::int64_t i = begin + lane; i < end; i += width) norm.add(value(i));
  return norm.of_row(width);
}

}  // namespace farfold::detail

#pragma once

#include <cmath>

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

}  // namespace farfold::detail

#pragma once

// Steps over whole arrays, for `for_each_row`. A row is a value.

#include <cmath>
#include <cstdint>

#include "fmm/arrays/scramble.hpp"
#include "m2l/norm.hpp"

namespace farfold::detail {

template <class Real>
struct FindNotFinite {
  static constexpr int lanes = 1;

  const Real* values;
  int* found;

  FARFOLD_HOST_DEVICE void operator()(std::int64_t row, int /*lane*/, int /*width*/) const {
    if (!std::isfinite(values[row])) *found = 1;
  }
};

template <class Real>
struct Negate {
  static constexpr int lanes = 1;

  Real* values;

  FARFOLD_HOST_DEVICE void operator()(std::int64_t row, int /*lane*/, int /*width*/) const {
    values[row] = -values[row];
  }
};

/// Uniform in [-1, 1].
template <class Real>
struct FillRandomly {
  static constexpr int lanes = 1;

  Real* values;

  FARFOLD_HOST_DEVICE void operator()(std::int64_t row, int /*lane*/, int /*width*/) const {
    values[row] = static_cast<Real>(static_cast<double>(scramble(~row) >> 40) * 0x1p-23 - 1);
  }
};

}  // namespace farfold::detail

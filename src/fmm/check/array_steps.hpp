#pragma once

// Steps over whole arrays, for `for_each_row`. A row is a value, unless it says otherwise.

#include <cstdint>

#include "fmm/arrays/scramble.hpp"
#include "strided.hpp"

namespace farfold::detail {

/// A row is a source.
struct FindNotFinite {
  static constexpr int lanes = 1;

  SourceValues inputs;
  int* found;

  FARFOLD_HOST_DEVICE void operator()(std::int64_t row, int /*lane*/, int /*width*/) const {
    for (int i = 0; i < inputs.components; ++i) {
      double zero = 0 * inputs.charges.read(row, i);
      for (int axis = 0; axis < 3; ++axis) zero += 0 * inputs.dipoles.read(row, i, axis);
      if (zero != 0) *found = 1;
    }
  }
};

struct Negate {
  static constexpr int lanes = 1;

  ValueArray values;

  FARFOLD_HOST_DEVICE void operator()(std::int64_t row, int /*lane*/, int /*width*/) const {
    values.typed([&](auto array) { array.first[row] = -array.first[row]; });
  }
};

/// Uniform in [-1, 1]. Each right-hand side has one component that is not 0, and they take turns.
struct FillRandomly {
  static constexpr int lanes = 1;

  ValueArray values;
  std::int64_t points;
  int components, parts;

  FARFOLD_HOST_DEVICE void operator()(std::int64_t row, int /*lane*/, int /*width*/) const {
    const std::int64_t number = row / parts;
    const bool has_turn = number % components == number / (points * components) % components;
    const float value = has_turn ? static_cast<float>(scramble(~row) >> 40) * 0x1p-23F - 1 : 0;
    values.typed([&](auto array) { array.first[row] = value; });
  }
};

}  // namespace farfold::detail

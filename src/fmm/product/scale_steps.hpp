#pragma once

// Finds the `Scale` of each right-hand side, as steps for `for_each_row`.

#include <cfloat>
#include <cmath>
#include <cstdint>

#include "m2l/for_each_row.hpp"
#include "strided.hpp"

namespace farfold::detail {

/// A row is one piece of a right-hand side's charges and dipoles, which are in double.
struct FindLargestInput {
  static constexpr int lanes = row_block_threads;
  static constexpr int pieces = 256;

  SourceValues inputs;
  std::int64_t points;
  double* largest;  ///< [right-hand side][piece]: of the finite ones

  FARFOLD_HOST_DEVICE void operator()(std::int64_t row, int lane, int width) const {
    double most = 0;
    const auto search = [&](const ValueArray& array) {
      if (array.first == nullptr) return;
      const double* const values = array.as<double>().at(0, 0, static_cast<int>(row / pieces));
      const std::int64_t size = points * array.item_step;
      const std::int64_t end = size * (row % pieces + 1) / pieces;
      for (std::int64_t i = size * (row % pieces) / pieces + lane; i < end; i += width) {
        const double value = std::fabs(values[i]);
        if (value > most && value <= DBL_MAX) most = value;
      }
    };
    search(inputs.charges);
    search(inputs.dipoles);
    most = row_maximum(most, width);
    if (lane == 0) largest[row] = most;
  }
};

/// A row is a right-hand side.
struct ChooseScale {
  static constexpr int lanes = row_block_threads;

  const double* largest;
  Scale* scales;

  FARFOLD_HOST_DEVICE void operator()(std::int64_t row, int lane, int width) const {
    double most = DBL_MIN;
    for (int piece = lane; piece < FindLargestInput::pieces; piece += width) {
      most = std::fmax(most, largest[row * FindLargestInput::pieces + piece]);
    }
    int exponent = 0;
    std::frexp(row_maximum(most, width), &exponent);
    if (lane == 0) scales[row] = {std::ldexp(1.0, 1 - exponent), std::ldexp(1.0, exponent - 1)};
  }
};

}  // namespace farfold::detail

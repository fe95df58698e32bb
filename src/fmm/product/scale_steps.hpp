#pragma once

// Finds the `Scale` of each right-hand side, as steps for `for_each_row`.

#include <cfloat>
#include <cmath>
#include <cstdint>

#include "m2l/for_each_row.hpp"
#include "strided.hpp"

namespace farfold::detail {

/// Of some finite values.
struct InputSizes {
  double largest;
  double roots;  ///< their share of the mean of all fourth roots
};

/// A row is one piece of a right-hand side's charges and dipoles, which are in double.
struct MeasureInputs {
  static constexpr int lanes = row_block_threads;
  static constexpr int pieces = 256;

  SourceValues inputs;
  std::int64_t points;
  InputSizes* sizes;  ///< [right-hand side][piece][charges, dipoles]

  FARFOLD_HOST_DEVICE void operator()(std::int64_t row, int lane, int width) const {
    for (int kind = 0; kind < 2; ++kind) {
      const ValueArray& array = kind == 0 ? inputs.charges : inputs.dipoles;
      InputSizes found{0, 0};
      if (array.first != nullptr && points != 0) {
        const double* const values = array.as<double>().at(0, 0, static_cast<int>(row / pieces));
        const std::int64_t size = points * array.item_step;
        const std::int64_t end = size * (row % pieces + 1) / pieces;
        for (std::int64_t i = size * (row % pieces) / pieces + lane; i < end; i += width) {
          const double value = std::fabs(values[i]);
          if (!(value <= DBL_MAX)) continue;
          if (value > found.largest) found.largest = value;
          found.roots += std::sqrt(std::sqrt(value));
        }
        found = {row_maximum(found.largest, width),
                 row_sum(found.roots, width) / static_cast<double>(size)};
      }
      if (lane == 0) sizes[2 * row + kind] = found;
    }
  }
};

/// A row is a right-hand side.
struct ChooseScale {
  static constexpr int lanes = 32;

  const InputSizes* sizes;
  Scale* scales;

  FARFOLD_HOST_DEVICE void operator()(std::int64_t row, int lane, int width) const {
    double most = DBL_MIN;
    double evenness = 1;
    for (int kind = 0; kind < 2; ++kind) {
      double largest = 0;
      double root = 0;
      for (int piece = lane; piece < MeasureInputs::pieces; piece += width) {
        const InputSizes& part = sizes[2 * (row * MeasureInputs::pieces + piece) + kind];
        largest = std::fmax(largest, part.largest);
        root += part.roots;
      }
      largest = row_maximum(largest);
      root = row_sum(root);
      most = std::fmax(most, largest);
      if (largest > 0) evenness = std::fmin(evenness, root * root * root * root / largest);
    }
    int exponent = 0;
    std::frexp(most, &exponent);
    if (lane != 0) return;
    scales[row] = {std::ldexp(1.0, 1 - exponent), std::ldexp(1.0, exponent - 1), evenness};
  }
};

}  // namespace farfold::detail

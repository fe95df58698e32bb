#pragma once

// The steps of `for_each_row` for the FMM across ranks.

#include <cmath>
#include <cstdint>
#include <type_traits>

#include "m2l/for_each_row.hpp"
#include "m2l/norm.hpp"
#include "strided.hpp"

namespace farfold::detail {

/// Writes `from` plus `added` to `to`. A row is an item, or else has its place in each index. An
/// array that is left out reads as zeros.
struct CopyItems {
  static constexpr int lanes = 1;

  ValueArray from, added, to;
  const std::int32_t *from_index, *to_index;
  int components, values;

  FARFOLD_HOST_DEVICE void operator()(std::int64_t row, int /*lane*/, int /*width*/) const {
    const std::int64_t source = from_index != nullptr ? from_index[row] : row;
    const std::int64_t target = to_index != nullptr ? to_index[row] : row;
    to.typed([&](auto array) {
      using Real = std::remove_pointer_t<decltype(array.first)>;
      for (int c = 0; c < components; ++c) {
        for (int i = 0; i < values; ++i) {
          array.at(target, c)[i * array.value_step] =
              static_cast<Real>(from.read(source, c, i) + added.read(source, c, i));
        }
      }
    });
  }
};

/// Of one field's values: what a rank's own sources give, what the others' give, and their sum.
struct PartNorms {
  double own, remote, whole;
  /// The remote part's largest value, and its place.
  double peak;
  std::int64_t peak_place;
  /// Of the sums of two finite values.
  double largest_sum;
};

/// A row is a block of two dense arrays, either of which may be left out.
struct MeasureParts {
  static constexpr int lanes = row_block_threads;

  ValueArray own, remote;  ///< with one value an item
  std::int64_t size, block;
  PartNorms* norms;

  FARFOLD_HOST_DEVICE void operator()(std::int64_t row, int lane, int width) const {
    const std::int64_t begin = row * block;
    const std::int64_t end = begin + block < size ? begin + block : size;
    const auto of_own = [&](std::int64_t i) { return own.read(i, 0); };
    const auto of_remote = [&](std::int64_t i) { return remote.read(i, 0); };
    double peak = 0;
    double sum = 0;
    long long place = 0;
    for (std::int64_t i = begin + lane; i < end; i += width) {
      if (std::isfinite(of_own(i)) && std::isfinite(of_remote(i)))
        sum = std::fmax(sum, std::fabs(of_own(i) + of_remote(i)));
      if (!(std::fabs(of_remote(i)) > peak)) continue;
      peak = std::fabs(of_remote(i));
      place = i;
    }
    const double largest = row_maximum(peak, width);
    const PartNorms found{
        row_norm(begin, end, lane, width, of_own),
        row_norm(begin, end, lane, width, of_remote),
        row_norm(begin, end, lane, width, [&](std::int64_t i) { return of_own(i) + of_remote(i); }),
        largest,
        row_maximum(peak == largest ? place : 0, width),
        row_maximum(sum, width)};
    if (lane == 0) norms[row] = found;
  }
};

}  // namespace farfold::detail

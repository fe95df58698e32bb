#pragma once

#include <cstdint>

#include "farfold/cell.hpp"

namespace farfold::detail {

/// A step that zeroes the locals of consecutive seats, a row a seat.
template <class Real>
struct ClearLocals {
  static constexpr int lanes = 32;

  const std::int32_t* cells;  ///< [row]: a target, or -1
  int nodes;
  Real* locals;

  FARFOLD_HOST_DEVICE void operator()(std::int64_t row, int lane, int width) const {
    const std::int64_t cell = cells[row];
    if (cell < 0) return;
    for (int l = lane; l < nodes; l += width) locals[cell * nodes + l] = 0;
  }
};

}  // namespace farfold::detail

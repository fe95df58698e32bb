#pragma once

#include <cstdint>

#include "expansions.hpp"

namespace farfold::detail {

/// A step that zeroes the locals of consecutive boxes, a row a box.
template <class Real>
struct ClearLocals {
  static constexpr int lanes = 32;

  std::int32_t first_box;
  const std::int32_t* cells;   ///< [box]: a target, or -1
  const std::int32_t* spared;  ///< null, or [box]: -1 unless it is left alone
  Expansions<Real> locals;

  FARFOLD_HOST_DEVICE void operator()(std::int64_t row, int lane, int width) const {
    if (spared != nullptr && spared[first_box + row] >= 0) return;
    Real* const local = locals[cells[first_box + row]];
    if (local == nullptr) return;
    for (int l = lane; l < locals.length; l += width) local[l] = 0;
  }
};

}  // namespace farfold::detail

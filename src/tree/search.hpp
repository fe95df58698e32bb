#pragma once

#include "farfold/cell.hpp"

namespace farfold::detail {

/// The first index from `low` on that is not `before`, or `high`. Those that are come first.
template <class Index, class Before>
FARFOLD_HOST_DEVICE Index partition_point(Index low, Index high, const Before& before) {
  if (low >= high) return low;
  // The number of steps does not depend on the answers, so a CPU predicts every branch.
  for (Index count = high - low; count > 1; count -= count / 2) {
    low += before(low + count / 2 - 1) ? count / 2 : 0;
  }
  return before(low) ? low + 1 : low;
}

/// The same by exponential search, in time that grows with the distance from `low`.
template <class Index, class Before>
FARFOLD_HOST_DEVICE Index partition_point_near(Index low, Index high, const Before& before) {
  Index step = 1;
  for (; step < high - low && before(low + step - 1); step *= 2) low += step;
  return partition_point(low, step < high - low ? low + step - 1 : high, before);
}

}  // namespace farfold::detail

#pragma once

// The index arithmetic of the folded M2L (docs/method.md), for the host and the device.
//
// Octants, classes, parities and sets of axes are 3-bit masks with x = 4, y = 2 and z = 1.

#include "farfold/cell.hpp"

namespace farfold::detail {

/// Products a class, and neighbours a parent.
inline constexpr int term_count = 26;

/// Whether (-1)^(a . b) is negative.
FARFOLD_HOST_DEVICE constexpr bool sign_flips(int a, int b) {
  const int both = a & b;
  return ((both ^ both >> 1 ^ both >> 2) & 1) != 0;
}

/// The index into `InteractionArrays::neighbours` of the parent that is one step away along each of
/// `axes`: backwards along those also in `mirrored`, and forwards along the others.
FARFOLD_HOST_DEVICE constexpr int neighbour_index(int axes, int mirrored) {
  int index = 0;
  for (int axis = 4; axis != 0; axis >>= 1) {
    index = 3 * index + ((axes & axis) == 0 ? 1 : (mirrored & axis) == 0 ? 2 : 0);
  }
  return index;
}

/// Numbers the 26 terms (D, m), where D = `axes` is not empty and m = `odd` is a subset of it. The
/// term's input is the sum over the subsets s of D of (-1)^(s . m) x[neighbour_index(D, s)].
FARFOLD_HOST_DEVICE constexpr int term_index(int axes, int odd) {
  const int index = neighbour_index(axes, odd);
  return index > 13 ? index - 1 : index;
}

/// In place, v[j] = sum over o of (-1)^(o . j) v[o]. Applied twice, it multiplies by 8.
template <class T>
FARFOLD_HOST_DEVICE constexpr void hadamard(T (&v)[8]) {
  for (int axis = 1; axis < 8; axis <<= 1) {
    for (int low = 0; low < 8; ++low) {
      if ((low & axis) != 0) continue;
      const T difference = v[low] - v[low | axis];
      v[low] = v[low] + v[low | axis];
      v[low | axis] = difference;
    }
  }
}

}  // namespace farfold::detail

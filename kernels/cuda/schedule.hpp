#pragma once

// The order in which a warp takes the terms of the folded product.

#include "folding.hpp"

namespace farfold::detail::gpu {

/// Counts so that one bit changes at a time.
FARFOLD_HOST_DEVICE constexpr int gray_code(int step) { return step ^ step >> 1; }

/// The operator that the term (`axes`, `odd`) applies to a source class.
FARFOLD_HOST_DEVICE constexpr int folded_matrix(int source_class, int axes, int odd) {
  return (source_class ^ odd) * term_count + term_index(axes, odd);
}

/// A warp with `planes` classes shares the low axes among them. The terms (D, m) with one D =
/// `axes` and one m = `odd` off those axes need the same neighbours, and form a group.
struct TermGroup {
  int odd;
  int axes;
  int first;  ///< counts the terms of the groups before it
  int terms;
};

/// The groups in their order. The one after the last has `first` = 26.
FARFOLD_HOST_DEVICE constexpr TermGroup term_group(int planes, int index) {
  int first = 0;
  for (int odd = 0; odd < 8; odd += planes) {
    for (int axes = 1; axes < 8; ++axes) {
      if ((odd & ~axes) != 0) continue;
      const int mirrors = axes & (planes - 1);
      const int terms = 1 << (mirrors % 2 + mirrors / 2 % 2 + mirrors / 4);
      if (index-- == 0) return {odd, axes, first, terms};
      first += terms;
    }
  }
  return {0, 1, first, 0};
}

/// Calls `visit(chunk, matrix)` for each product of a `FoldedWarp` with `planes` classes, in order.
template <class Visit>
void for_each_term(int planes, int plane_group, int chunks, Visit visit) {
  for (int step = 0; step < planes; ++step) {
    for (int chunk = 0; chunk < chunks; ++chunk) {
      for (int index = 0; term_group(planes, index).terms != 0; ++index) {
        const TermGroup group = term_group(planes, index);
        const int source_class = (plane_group * planes ^ group.odd) | gray_code(step);
        for (int m = 0; m < planes; ++m) {
          if ((m & ~group.axes) != 0) continue;
          visit(chunk, folded_matrix(source_class, group.axes, group.odd | m));
        }
      }
    }
  }
}

}  // namespace farfold::detail::gpu

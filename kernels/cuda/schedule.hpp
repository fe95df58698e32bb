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

/// Calls `visit(chunk, matrix)` for each product of a `FoldedWarp` with `planes` classes, in order.
template <class Visit>
void for_each_term(int planes, int plane_group, int chunks, Visit visit) {
  for (int step = 0; step < planes; ++step) {
    for (int unshared = 0; unshared < 8; unshared += planes) {
      const int source_class = (plane_group * planes ^ unshared) | gray_code(step);
      for (int chunk = 0; chunk < chunks; ++chunk) {
        for (int axes = 1; axes < 8; ++axes) {
          for (int odd = unshared; odd < unshared + planes; ++odd) {
            if ((odd & ~axes) == 0) visit(chunk, folded_matrix(source_class, axes, odd));
          }
        }
      }
    }
  }
}

}  // namespace farfold::detail::gpu

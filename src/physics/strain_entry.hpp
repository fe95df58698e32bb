#pragma once

#include "farfold/cell.hpp"

namespace farfold::detail {

/// The place of r[a] dK/dr[b] among the components of `strain_of` a kernel: xx, yy, zz, xy, xz and
/// yz, which are all that a radial kernel needs, and then yx, zx and zy.
FARFOLD_HOST_DEVICE constexpr int strain_entry(int a, int b) {
  return a == b ? a : a < b ? 2 + a + b : 5 + a + b;
}

}  // namespace farfold::detail

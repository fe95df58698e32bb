#pragma once

#include <algorithm>

namespace farfold::detail {

/// The share of the terms that an error may always have (docs/accuracy.md).
constexpr double error_floor(bool is_float, int derivatives, double tolerance) {
  if (is_float) return derivatives < 2 ? 1e-6 : 1e-5;
  if (derivatives < 2) return std::clamp(tolerance, derivatives == 0 ? 1e-12 : 1e-10, 1e-9);
  return derivatives == 2 ? 1e-8 : 1e-7;
}

}  // namespace farfold::detail

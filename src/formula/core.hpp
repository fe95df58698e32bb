#pragma once

#include <optional>

#include "formula/metric.hpp"

namespace farfold::detail {

/// What serves for a kernel where |matrix * r| < radius.
struct Core {
  double radius;
  Matrix3 matrix;
  /// Of matrix * r / radius, with series for its radial factors.
  PairFormula pair;
};

/// Nothing for a kernel that is singular or has no series, or whose formula keeps the digits of
/// that many `derivatives` all the way to r = 0. With `narrow` it is computed in floats.
/// With `general`, the core is to have one form for all values of the kernel's parameters.
std::optional<Core> find_core(const PairFormula& kernel, int derivatives, bool narrow,
                              bool general);

}  // namespace farfold::detail

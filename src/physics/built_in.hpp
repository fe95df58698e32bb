#pragma once

// What the files of built_in/ write their formulas with.

#include <cmath>
#include <string>
#include <string_view>

#include "core/fail.hpp"
#include "physics/traced.hpp"

namespace farfold::detail {

/// A component of r = target - source.
inline Formula coordinate(int axis) { return FormulaAccess::variable(axis); }
inline Formula square() { return FormulaAccess::variable(variable::square); }
inline Formula distance() { return sqrt(square()); }

/// The formula must not cancel near r = 0. `known` has what no formula shows: the family and the
/// wavenumber.
inline Kernel built_in(const std::string& name, const FormulaMatrix& formula,
                       const KernelShape& known = {}) {
  return from_formula(formula, {.name = name}, known, true);
}

inline void require_not_negative(std::string_view name, double value) {
  if (std::isfinite(value) && value >= 0) return;
  fail(ErrorCode::invalid_argument, name, " is ", value, ", but must be finite and not negative");
}

inline void require_positive(std::string_view name, double value) {
  if (std::isfinite(value) && value > 0) return;
  fail(ErrorCode::invalid_argument, name, " is ", value, ", but must be finite and positive");
}

/// A power of the root of r^2 + length^2, also where a double does not hold the second square.
inline Formula softened_power(std::string_view name, double length, double power) {
  require_not_negative(name, length);
  const Formula r = distance();
  if (length == 0) return pow(r, power);
  if (std::isnormal(length * length)) {
    return pow(square() + pow(Formula::parameter(length), 2), power / 2);
  }
  const Formula ratio = length < 1 ? length / r : r / length;
  return pow(length < 1 ? r : length, power) * pow(1 + pow(ratio, 2), power / 2);
}

}  // namespace farfold::detail

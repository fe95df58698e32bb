#pragma once

#include "formula/formula.hpp"
#include "physics/shape.hpp"

namespace farfold::detail {

/// Completes `traits` and `shape` with all that the formula shows. `as_written` is `Symbolic`'s.
Kernel from_formula(const FormulaMatrix& formula, KernelTraits traits, KernelShape shape = {},
                    bool as_written = false);

}  // namespace farfold::detail

#pragma once

#include <string>

#include "formula/formula.hpp"
#include "physics/shape.hpp"

namespace farfold::detail {

/// Completes `traits` and `shape` with all that the formula shows. `as_written` is `Symbolic`'s.
Kernel from_formula(const FormulaMatrix& formula, KernelTraits traits, KernelShape shape = {},
                    bool as_written = false);

/// The derivative of a real scalar kernel by a strain of r, as nine target components in the order
/// of `strain_entry`. The kernel has a formula, and no anisotropy.
Kernel strain_of(const Kernel& kernel);

/// A key that two kernels with formulas share only if they give the same bits in every use. One
/// with a functor's code must be kept alive beside it.
std::string identity(const Kernel& kernel);

}  // namespace farfold::detail

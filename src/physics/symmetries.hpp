#pragma once

#include "formula/derive.hpp"
#include "physics/evaluate.hpp"

namespace farfold::detail {

/// Adds the parity and the homogeneity that `traits` leaves out, and the parities of the components
/// in `shape`. `entries` is the kernel's matrix, and `values` evaluates it.
void find_symmetries(const PairFormula& entries, const KernelAccess::Evaluate& values,
                     KernelTraits& traits, KernelShape& shape);

}  // namespace farfold::detail

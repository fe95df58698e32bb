#pragma once

#include "formula/derive.hpp"
#include "physics/evaluate.hpp"

namespace farfold::detail {

/// Adds the parity and the homogeneity that `traits` leaves out, and the parities of the components
/// in `shape`. `entries` is the kernel's matrix, and `values` evaluates it.
void find_symmetries(const PairFormula& entries, const KernelAccess::Evaluate& values,
                     KernelTraits& traits, KernelShape& shape);

/// What K(-r)^T is, as a real matrix. On the sources' own points the product is then symmetric.
enum class Reciprocity {
  none,
  plain,       ///< K(r): a complex kernel is Hermitian
  conjugated,  ///< the conjugate of K(r): it is complex symmetric
};

/// As samples show it, at distances from `longest` down to `shortest`.
Reciprocity reciprocity_of(const Kernel& kernel, double shortest, double longest);

}  // namespace farfold::detail

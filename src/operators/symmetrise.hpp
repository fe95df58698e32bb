#pragma once

#include "operators/operator_set.hpp"
#include "physics/symmetries.hpp"

namespace farfold::detail {

/// Compression treats the two sides differently, and so breaks a kernel's symmetry by its error.
/// This set keeps it to rounding: both sides have the targets' modes, and each operator is the mean
/// of itself and the transpose of the opposite one. Its values are not interleaved.
OperatorSet symmetrised(const OperatorSet& set, Reciprocity symmetry);

}  // namespace farfold::detail

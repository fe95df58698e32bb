#pragma once

#include "formula/derive.hpp"

namespace farfold::detail {

/// Whether it has a choice, a minimum, a maximum or an absolute value that depends on r.
bool has_branch(const PairFormula& pair);

/// Whether an output jumps where a branch of the formula switches, as at a cut-off. It looks along
/// a spiral that passes through all lengths and many directions.
bool has_jump(const PairFormula& pair);

}  // namespace farfold::detail

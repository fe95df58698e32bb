#pragma once

#include "formula/derive.hpp"

namespace farfold::detail {

/// Whether an output jumps where a branch of the formula switches, as at a cut-off. It looks along
/// a spiral that passes through all lengths and many directions.
bool has_jump(const PairFormula& pair);

}  // namespace farfold::detail

#pragma once

#include <vector>

#include "farfold/p2p/direct.hpp"
#include "formula/derive.hpp"

namespace farfold::detail {

/// Whether an output grows without bound as r goes to 0.
bool is_singular(const PairFormula& pair);

/// What each input gives each output as r goes to 0, where that has a limit other than 0.
std::vector<Limit> find_limits(const PairFormula& pair);

}  // namespace farfold::detail

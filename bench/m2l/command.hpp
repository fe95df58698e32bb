#pragma once

#include <iosfwd>

#include "options.hpp"

namespace farfold::bench {

/// `farfold-bench m2l`. Returns whether every error is within the tolerance.
bool run_m2l(const M2LCommand& command, std::ostream& out, std::ostream& err);

}  // namespace farfold::bench

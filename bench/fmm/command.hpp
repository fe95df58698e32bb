#pragma once

#include <iosfwd>

#include "options.hpp"

namespace farfold::bench {

/// Runs `farfold-bench fmm`. Returns whether the errors are within the tolerance.
bool run_fmm(const FmmCommand& command, std::ostream& out, std::ostream& err);

}  // namespace farfold::bench

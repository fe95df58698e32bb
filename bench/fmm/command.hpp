#pragma once

#include <iosfwd>

#include "fmm/report.hpp"
#include "options.hpp"
#include "progress.hpp"

namespace farfold::bench {

FmmOptions options_of(const FmmCommand& command);

/// Prints the result, and returns whether its errors are within the tolerance.
bool report(const FmmCommand& command, const FmmResult& result, Progress& progress,
            std::ostream& out, std::ostream& err);

/// Runs `farfold-bench fmm`. Returns whether the errors are within the tolerance.
bool run_fmm(const FmmCommand& command, std::ostream& out, std::ostream& err);

}  // namespace farfold::bench

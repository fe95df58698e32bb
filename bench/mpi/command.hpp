#pragma once

#include <iosfwd>

#include "options.hpp"

namespace farfold::bench {

/// `farfold-bench m2l --mpi`, from the start of MPI to its end. Rank 0 prints the results, and the
/// first rank that fails throws. Returns whether every error is within the tolerance.
bool run_m2l_across_ranks(const M2LCommand& command, std::ostream& out, std::ostream& err);

/// The same for `farfold-bench fmm --mpi`.
bool run_fmm_across_ranks(const FmmCommand& command, std::ostream& out, std::ostream& err);

}  // namespace farfold::bench

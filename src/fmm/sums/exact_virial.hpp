#pragma once

#include "core/fail.hpp"
#include "fmm/arrays/virial_sum.hpp"
#include "fmm/sums/summation.hpp"

namespace farfold::detail {

/// Starts `sum` with the virial of all pairs and images of a problem whose targets are its sources.
inline void start_exact_virial(Workspace& /*workspace*/, const Summation& /*summation*/,
                               const DirectProblem& /*problem*/, double /*accuracy*/,
                               VirialSum& /*sum*/) {
  fail(ErrorCode::unsupported, "the virial of direct sums is not built yet");
}

}  // namespace farfold::detail

#pragma once

#include "fmm/arrays/virial_sum.hpp"
#include "fmm/sums/summation.hpp"

namespace farfold::detail {

/// Starts `sum` with the virial of all pairs and images of a problem whose targets are its sources.
inline void start_exact_virial(Workspace& workspace, const Summation& summation,
                               const DirectProblem& problem, double accuracy, VirialSum& sum) {
  sum.start(workspace.device(), VirialSum::Way::by_pairs, problem.sources, problem.inputs.map,
            workspace.stream());
  if (problem.sources.size == 0) return;
  auto* const entries = workspace.take<double>(VirialTerms::entries, "the virial");
  summation.virial(workspace, problem, accuracy, entries);
  sum.add(1, GivenMatrix{entries}, workspace.stream());
}

}  // namespace farfold::detail

#pragma once

#include <span>

#include "fmm/batch/ewald_steps.hpp"
#include "fmm/sums/ewald_sum.hpp"

namespace farfold::detail {

/// One right-hand side of all systems.
struct SharedArrays {
  SourceValues inputs;
  DirectShape shape;
  int values;       ///< that a target receives
  double* fields;   ///< as in `DirectJob`; null for a virial alone
  double* virials;  ///< [id][a][b], or null
};

/// Overwrites the systems' parts of the arrays, and gives the systems theirs. `orders` is as in
/// `EwaldLayout`. Waits.
void run_shared_ewald(Workspace& workspace, const EwaldSum& ewald, int orders,
                      std::span<EwaldSystem> systems, const SharedArrays& arrays);

}  // namespace farfold::detail

#pragma once

#include <span>

#include "fmm/batch/systems.hpp"
#include "fmm/sums/ewald_short_range.hpp"
#include "fmm/sums/ewald_sum.hpp"

namespace farfold::detail {

/// Ewald's sum for one small system.
struct EwaldTask {
  System system;
  ShortRangeJob pairs;  ///< from `EwaldSum::short_range`
  EwaldLayout layout;
};

/// One right-hand side of all systems.
struct SharedArrays {
  SourceValues inputs;
  DirectShape shape;
  int values;       ///< that a target receives
  double* fields;   ///< as in `DirectJob`; null for a virial alone
  double* virials;  ///< [id][a][b], or null
};

/// Overwrites the tasks' parts of the arrays.
void run_shared_ewald(Workspace& workspace, const EwaldSum& ewald,
                      std::span<const EwaldTask* const> tasks, const SharedArrays& arrays);

}  // namespace farfold::detail

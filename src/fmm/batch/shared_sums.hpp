#pragma once

// Exact sums for the small systems of a batch, which share their launches (docs/batches.md).

#include <span>
#include <vector>

#include "farfold/fmm.hpp"
#include "fmm/arrays/arguments.hpp"
#include "fmm/batch/systems.hpp"
#include "fmm/geometry/placing.hpp"
#include "fmm/sums/summation.hpp"

namespace farfold::detail {

/// All arrays are on the workspace's device, and sorted by system.
struct BatchProblem {
  Device host;  ///< whose memory the systems are planned in
  const MappedKernel& kernel;
  const NearField& near;
  const Summation& summation;
  const FmmOptions& options;
  std::span<const Period> periods;  ///< [id], or empty if the options' serves all
  PointArray sources;
  std::optional<PointArray> targets;
  CallArrays arrays;
  bool transposed;     ///< as in `DirectShape`
  bool is_derivative;  ///< as in `Request`
  bool checks;         ///< that the results are finite

  [[nodiscard]] const Period& period_of(const System& system) const {
    return periods.empty() ? options.period : periods[system.id];
  }
  /// A system in open space needs no background, where others in the batch may.
  [[nodiscard]] bool neutralises(const System& system) const {
    return options.neutralise && (periods.empty() || period_of(system) != Period());
  }
};

/// Each system has sources and targets. Overwrites all fields and virials, and returns the systems
/// that it has not served: those that are large or long, and any that may need more care or be
/// refused. Waits.
std::vector<System> sum_small_systems(Workspace& workspace, const BatchProblem& problem,
                                      std::span<const System> systems);

}  // namespace farfold::detail

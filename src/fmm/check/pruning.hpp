#pragma once

// Direct sums in open space that leave out the pairs which cannot matter. In a kernel's tail that
// is nearly all of them.

#include <array>
#include <vector>

#include "fmm/check/sampling.hpp"

namespace farfold::detail {

class PrunedSum {
 public:
  /// What is left out adds at most `allowed` to the norm of each field. `targets`
  /// are all of them, in double. The arrays stay in the workspace. Waits.
  PrunedSum(Workspace& workspace, const Call& call, const Point* targets,
            const std::array<double, field_count>& allowed);

  /// As `Summation::cost`.
  [[nodiscard]] double cost() const noexcept { return cost_; }

  /// Overwrites `fields`. They and the `cores` are as in `DirectJob`.
  void run(Workspace& workspace, const NearField& near, const double* cores, double* fields) const;

 private:
  DirectJob job_{};
  std::vector<SourceRun> runs_;
  std::vector<TargetGroup> groups_;
  std::vector<double> costs_;  ///< [group]
  double cost_ = 0;
};

}  // namespace farfold::detail

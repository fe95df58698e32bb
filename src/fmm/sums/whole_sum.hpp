#pragma once

#include <optional>

#include "fmm/arrays/arguments.hpp"
#include "fmm/sums/summation.hpp"
#include "tree/root_cube.hpp"

namespace farfold::detail {

/// Exact sums at all targets, from the caller's points to the caller's arrays.
class WholeSum {
 public:
  /// Places and wraps the points, into the workspace.
  /// @throws Error `not_finite`
  WholeSum(Workspace& workspace, const PointMap& map, const Lattice& lattice, PointArray sources,
           std::optional<PointArray> targets);

  /// Around all points, before they were wrapped.
  [[nodiscard]] const Box& box() const noexcept { return box_; }

  /// For one right-hand side, on the device. `accuracy` is as in `Summation`, and `transposed` as
  /// in `DirectShape`.
  void run(Workspace& workspace, const Summation& summation, const CallArrays& arrays,
           bool exclude_self, double accuracy, bool transposed = false) const;

 private:
  PointArray sources_{};
  const Point* targets_;
  std::int64_t target_count_;
  Box box_{};
};

}  // namespace farfold::detail

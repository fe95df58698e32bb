#pragma once

// The targets at which a check compares a result with exact sums (docs/accuracy.md).

#include <array>
#include <optional>
#include <vector>

#include "fmm/check/sum.hpp"

namespace farfold::detail {

/// Values at sampled targets, as [target][component][value] in the caller's coordinates.
struct Sample {
  /// [target]: with these factors, the norm of any values here estimates theirs over all targets.
  std::vector<double> factors;
  std::vector<double> computed, exact;
  /// Of the computed fields, over all targets.
  std::array<double, field_count> norms{};
  /// The exact sums' problem. Its arrays are in the workspace.
  DirectProblem problem{};
};

/// Draws the targets of the products in one direction.
class Sampler {
 public:
  /// How many targets `draw` may take for a `count`.
  static int most_picks(std::int64_t targets, int count);
  /// About the most of a workspace that so many take, apart from the exact sums' own.
  static std::size_t bytes(int picks, int values);

  void reserve(const Device& device, std::int64_t targets);
  /// For new points.
  void forget() noexcept { prepared_ = false; }

  /// Some `count` targets, or all if there are no more. Each `round` has others. Waits.
  template <class Real>
  Sample draw(Workspace& workspace, const Summation& summation, const Sum<Real>& sum, int count,
              int round, double accuracy);

 private:
  /// The weights of blocks of targets, of which those that the tree gives are kept.
  Buffer<double> block_norms_;
  /// The places along the curve of the targets that are nearest to the sources.
  std::vector<std::int32_t> nearest_;
  bool prepared_ = false;
};

/// Takes fields as in `DirectJob` to the caller's coordinates.
void pull_back_all(const PointMap& map, int outputs, std::vector<double>& fields);

}  // namespace farfold::detail

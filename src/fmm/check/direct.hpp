#pragma once

// Direct sums at all targets: the last step of refining.

#include <optional>

#include "fmm/check/check.hpp"
#include "fmm/check/pruning.hpp"

namespace farfold::detail {

/// The most pairs of 1 / r that a call sums directly: about a minute's work on `device`.
double direct_limit(const Device& device);

/// The seconds that so many such pairs take, times the cores of the host. It's a rough guess, and
/// the same for any number of threads.
double core_seconds(const Device& device, double pairs);

/// In those seconds: how much longer than direct sums a single call may take to build operators,
/// for the sake of calls that may follow.
double spare_setup_seconds(const Device& device);

/// As `Summation::cost`: about what a kept plan's `set_points` and `apply` take for one right-hand
/// side, where a pair of the kernel costs `pair_cost`.
double step_cost(const Device& device, double pair_cost, std::int64_t sources, std::int64_t targets,
                 double tolerance);

/// Direct sums that take up to so many such steps are not worth a tree.
inline constexpr double cheap_steps = 2;
/// So few pairs are summed, unless a box's images make that long.
inline constexpr double few_pairs = 512 * 512;

/// Of periodic sums: well within the promise whatever the result, so that they need no check.
double sure_accuracy(bool is_float, double tolerance);

/// The bounds of pruning take no cancelling and every block at its nearest. For many sources they
/// are mostly thousands of times too large, and the result is checked.
inline constexpr double first_slack = 100;

/// One right-hand side.
class DirectSum {
 public:
  /// `device` has the memory. With what was `found` of an earlier result, it may leave out pairs
  /// whose bound is within `slack` times what is allowed, and far fewer if that is cheap too.
  DirectSum(const Device& device, const Check& check, const Call& call, const Finding* found,
            double slack = first_slack);

  /// As `Summation::cost`.
  [[nodiscard]] double cost() const { return pruned_ ? pruned_->cost() : all_pairs_; }
  [[nodiscard]] double share_of_all_pairs() const { return cost() / all_pairs_; }

  /// Overwrites the fields, and waits.
  void run();

 private:
  const Check& check_;
  const Call& call_;
  Workspace workspace_;
  const Point* targets_;
  double accuracy_;
  double all_pairs_;
  std::optional<PrunedSum> pruned_;
};

}  // namespace farfold::detail

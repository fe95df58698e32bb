#pragma once

// Periodic sums of kernels that decay fast, over as many images as count.

#include <mutex>
#include <vector>

#include "farfold/kernel.hpp"
#include "fmm/sums/all_pairs.hpp"

namespace farfold::detail {

/// It is thread-safe.
class ImageSum {
 public:
  struct Plan {
    double range;  ///< along the periodic axes
    double images;
    double cost;  ///< as `Summation::cost`; infinite if the kernel does not decay in time
  };

  ImageSum(Kernel kernel, NearField near, const Point& period);

  /// Leaves out `accuracy` times what a source adds from `distance` along the periodic axes, and
  /// from up to `height` along the open ones.
  [[nodiscard]] Plan plan(const DirectProblem& problem, double accuracy, double distance,
                          double height) const;

  void run(Workspace& workspace, const DirectProblem& problem, const Plan& plan,
           double* fields) const;

 private:
  /// The largest value that the kernel has been seen to take at each radius or beyond.
  [[nodiscard]] const std::vector<double>& envelope() const;
  [[nodiscard]] double radius(std::size_t index) const;
  /// About how many images of a box come within `range` of it.
  [[nodiscard]] double images_within(double range) const;
  /// Likewise for a point, and smooth in `range`.
  [[nodiscard]] double volume_within(double range) const;

  Kernel kernel_;
  NearField near_;
  Point period_;
  double shortest_;
  mutable std::mutex mutex_;
  mutable std::vector<double> envelope_;
};

}  // namespace farfold::detail

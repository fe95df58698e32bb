#pragma once

// Periodic sums of kernels that decay fast, over as many images as count.

#include <array>
#include <memory>
#include <mutex>
#include <vector>

#include "core/memo.hpp"
#include "farfold/kernel.hpp"
#include "fmm/sums/survey.hpp"

namespace farfold::detail {

/// It serves any lattice, and is thread-safe.
class ImageSum {
 public:
  /// The images of a target that count are a window of whole counts along each layer.
  struct Plan {
    double range = 0;  ///< along the periodic axes
    Point lift{};      ///< [layer]: how much farther that is across a long one
    Point margins{};   ///< [layer]: the same in fractions
    Point window = {1, 1, 1};
    bool takes_nearest = false;  ///< no window is needed
    double cost = 0;  ///< as `Summation::cost`; infinite if the kernel does not decay in time
  };

  ImageSum(Kernel kernel, NearField near);

  /// The distance along the periodic axes beyond which all images are under `accuracy` times what a
  /// source adds from `distance` along them, and from up to `height` across them. It's infinite if
  /// the kernel does not decay in time.
  [[nodiscard]] double range(const Layers& layers, double accuracy, double distance,
                             double height) const;

  [[nodiscard]] Plan plan(const DirectProblem& problem, const Survey& survey, double accuracy,
                          double distance, double height) const;

  /// The default plan suits open space.
  void run(Workspace& workspace, const DirectProblem& problem, const Survey& survey,
           const Plan& plan, double* fields) const;

 private:
  /// The largest value that the kernel has been seen to take at a radius or beyond.
  struct Bound {
    double radius, size;
  };
  using Envelope = std::shared_ptr<const std::vector<Bound>>;

  [[nodiscard]] Envelope envelope(double shortest) const;

  Kernel kernel_;
  NearField near_;
  mutable std::mutex mutex_;
  mutable Memo<Envelope> envelopes_{4};
};

}  // namespace farfold::detail

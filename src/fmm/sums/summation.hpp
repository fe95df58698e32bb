#pragma once

#include <cstdint>
#include <memory>

#include "farfold/kernel.hpp"
#include "fmm/sums/all_pairs.hpp"
#include "lattice/lattice.hpp"

namespace farfold::detail {

/// The points, or a copy in the workspace. They are on its device.
const Point* in_double(Workspace& workspace, PointArray points);

/// A kernel's exact sums on one device, in open space or over all images of a periodic box. Copies
/// share what they have prepared.
///
/// An `accuracy` bounds what the images that are left out would add, beside the root sum of squares
/// of a target's terms. With 0 that is lost in rounding.
class Summation {
 public:
  /// `near` is the direct interaction of `kernel`, which has no anisotropy. The box has passed the
  /// checks of `PeriodicBox`. This is cheap: all else is prepared on first use.
  Summation(const Device& device, const Kernel& kernel, NearField near, const Lattice& lattice);

  /// Whether the problem may be `rough`, which rounds as `sum_roughly` does.
  [[nodiscard]] bool has_rough(const DirectProblem& problem) const;

  /// Overwrites `fields`, which are as in `DirectJob`. Points in a box must be wrapped into it.
  /// Waits only where that takes long, or to find a `reach` that is left out.
  void run(Workspace& workspace, const DirectProblem& problem, double accuracy,
           double* fields) const;

  /// About how many potentials of 1 / r take as long as `run`. It reads no array, and takes a
  /// `reach` that is left out for one period.
  [[nodiscard]] double cost(const DirectProblem& problem, double accuracy) const;

 private:
  class Periodic;

  NearField near_;
  bool is_laplace_;
  std::shared_ptr<const Periodic> periodic_;  ///< null in open space
};

}  // namespace farfold::detail

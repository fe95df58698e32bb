#pragma once

#include <cstdint>
#include <memory>

#include "farfold/kernel.hpp"
#include "fmm/sums/all_pairs.hpp"
#include "lattice/lattice.hpp"

namespace farfold::detail {

class EwaldSum;
class Survey;
struct SumMethod;

/// The points, or a copy in the workspace. They are on its device.
const Point* in_double(Workspace& workspace, PointArray points);

/// A kernel's exact sums on one device, in open space or over all images of a lattice. Copies
/// share what they have prepared.
///
/// An `accuracy` bounds what the images that are left out would add, beside the root sum of squares
/// of a target's terms. With 0 that is lost in rounding.
class Summation {
 public:
  /// `near` is the direct interaction of `kernel`, which has no anisotropy. The box has passed the
  /// checks of `PeriodicBox`. This is cheap: all else is prepared on first use.
  Summation(const Device& device, const Kernel& kernel, NearField near, const Lattice& lattice);

  /// The same in another lattice. The two share what they prepare.
  [[nodiscard]] Summation with(const Lattice& lattice) const;

  /// Whether the problem may be `rough`, which rounds as `sum_roughly` does.
  [[nodiscard]] bool has_rough(const DirectProblem& problem) const;

  /// Overwrites `fields`, which are as in `DirectJob`. Sources must be wrapped into one cell.
  /// Waits only where that takes long, or to find a `reach` that is left out.
  void run(Workspace& workspace, const DirectProblem& problem, double accuracy,
           double* fields) const;

  /// Overwrites `nine`, on the device, with W[a][b] = -1/2 sum q q r_a dK/dr_b over all pairs and
  /// images, and the part of any background. It's for the charges of a real scalar kernel, and the
  /// targets are the sources. The problem's `shape` and `values` are ignored. Waits as `run` does.
  void virial(Workspace& workspace, DirectProblem problem, double accuracy, double* nine) const;

  /// About how many potentials of 1 / r take as long as `run`. It reads no array, and takes a
  /// `reach` that is left out for one period.
  [[nodiscard]] double cost(const DirectProblem& problem, double accuracy) const;

  /// What that cost is of, in the survey's lattice. These two serve sums that run their own steps.
  [[nodiscard]] SumMethod method(const DirectProblem& problem, const Survey& survey,
                                 double accuracy) const;
  [[nodiscard]] const EwaldSum& ewald() const noexcept;

  /// The distance beyond which all images together are under `accuracy` times the term of a source
  /// that is a quarter of the shortest period away. It's infinite for a kernel that does not decay.
  [[nodiscard]] double range(double accuracy) const;

 private:
  class Methods;

  [[nodiscard]] bool has_images(const DirectProblem& problem) const;

  NearField near_;
  std::shared_ptr<const Methods> methods_;
  Lattice lattice_;
};

}  // namespace farfold::detail

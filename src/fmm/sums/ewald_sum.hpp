#pragma once

// Periodic sums of laplace, yukawa and stokeslet by Ewald's split (lattice/split.hpp).

#include <map>
#include <mutex>
#include <tuple>

#include "fmm/sums/all_pairs.hpp"
#include "lattice/split.hpp"
#include "physics/shape.hpp"

namespace farfold::detail {

struct ShortRangeJob;

/// It is thread-safe. The kernels are singular and their own transposes, so that `exclude_self` and
/// `transposed` change nothing. With an open axis, a problem must have its `reach`.
class EwaldSum {
 public:
  struct Plan {
    double cutoff;
    double band;
    bool in_float;
    double cost;  ///< as `Summation::cost`; infinite if the modes would take too much memory
  };

  EwaldSum(const Device& device, const KernelShape& kernel, const Point& period);

  /// The cheapest whose error a pair is about `accuracy` times any term of 1 / r.
  [[nodiscard]] Plan plan(const DirectProblem& problem, double accuracy) const;

  /// For at least one source and one target.
  void run(Workspace& workspace, const DirectProblem& problem, const Plan& plan,
           double* fields) const;

 private:
  struct Layout;

  [[nodiscard]] Layout lay_out(const DirectProblem& problem, double cutoff, double band) const;
  [[nodiscard]] int orders(const DirectShape& shape) const;
  [[nodiscard]] SmoothPart smooth(const Split& split, int orders, int most_terms) const;
  /// The job of the short range in double, but for its chunk, its slices and its sums.
  [[nodiscard]] ShortRangeJob short_range(const DirectProblem& problem, const Plan& plan,
                                          const Layout& layout) const;
  template <class Real>
  void run_in(Workspace& workspace, const DirectProblem& problem, const Plan& plan,
              double* fields) const;

  bool on_cuda_;
  int components_;
  double kappa_;
  Point period_;
  mutable std::mutex mutex_;
  mutable std::map<std::tuple<double, double, int, int>, SmoothPart> smooth_parts_;
};

}  // namespace farfold::detail

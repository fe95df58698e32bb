#pragma once

// Periodic sums of laplace, yukawa and stokeslet by Ewald's split (lattice/split.hpp).

#include <mutex>
#include <vector>

#include "core/memo.hpp"
#include "fmm/sums/ewald_layout.hpp"
#include "physics/shape.hpp"

namespace farfold::detail {

struct ShortRangeJob;

/// It serves any lattice, and is thread-safe. The kernels are singular and their own transposes, so
/// that `exclude_self` and `transposed` change nothing.
class EwaldSum {
 public:
  struct Plan {
    std::vector<EwaldLayout> layouts;
    double cost = 0;
  };

  EwaldSum(const Device& device, const KernelShape& kernel);

  /// See `lay_out_ewald`.
  [[nodiscard]] Plan plan(const DirectProblem& problem, const Layers& layers,
                          const std::vector<PairSet>& sets, double accuracy) const;

  /// For at least one source and one target.
  void run(Workspace& workspace, const DirectProblem& problem, const Layers& layers,
           const Plan& plan, double* fields) const;

  /// As `Summation::virial`, for a problem with gradients, and a plan with one set of pairs.
  void virial(Workspace& workspace, const DirectProblem& problem, const Layers& layers,
              const Plan& plan, double* nine) const;

  [[nodiscard]] SmoothPart smooth(const Split& split, int orders,
                                  int most_terms = SmoothPart::most_terms) const;
  /// The job of the short range in double, but for its chunk, its slices and its sums.
  [[nodiscard]] static ShortRangeJob short_range(const DirectProblem& problem, const Layers& layers,
                                                 const EwaldLayout& layout);

 private:
  template <class Real>
  void run_in(Workspace& workspace, const DirectProblem& problem, const Layers& layers,
              const EwaldLayout& layout, double* fields) const;

  const EwaldTuning& tuning_;
  bool on_cuda_;
  int components_;
  double kappa_;
  mutable std::mutex mutex_;
  mutable Memo<SmoothPart> smooth_parts_{256};
};

}  // namespace farfold::detail

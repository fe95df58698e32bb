#pragma once

// Whether a result keeps the promise of the tolerance (docs/accuracy.md).

#include <array>
#include <utility>

#include "fmm/check/sampling.hpp"

namespace farfold::detail {

struct Verdict {
  /// [field]: estimated norms over all targets.
  std::array<double, field_count> errors{}, results{}, allowed{};
  /// The worst field's error over what it is allowed. Infinite for a result that is not finite.
  double excess = 0;
  /// The sample is large enough to say that the promise is kept.
  bool holds = true;
  /// Later checks of such results will be cheap too.
  bool ample = true;
  /// False if exact sums are not finite either, though the inputs are.
  bool exists = true;

  [[nodiscard]] double relative_error(int field) const {
    return errors[field] == 0 ? 0 : errors[field] / results[field];
  }
};

/// The checks of the products on one geometry.
class Check {
 public:
  /// The right-hand sides that are computed before their checks.
  static constexpr std::int64_t most_rhs = 16;

  /// What the tolerance is relative to.
  enum class Against { result, terms };

  Check(Summation summation, double tolerance, Against against)
      : summation_(std::move(summation)),
        tolerance_(tolerance),
        against_(against),
        accuracy_(tolerance / 100) {}

  /// Waits. `device` has the memory. Inputs that are not finite pass, with errors of NaN.
  template <class Real>
  Verdict run(const Device& device, const Sum<Real>& sum);

  [[nodiscard]] const Summation& summation() const noexcept { return summation_; }
  /// As in `Summation`: what the exact sums of results like the last ones need.
  [[nodiscard]] double accuracy() const noexcept { return accuracy_; }

  /// Takes what checks of charges, with gradients, need on a geometry, so that they allocate
  /// nothing. They still serve the one before.
  void reserve(const Device& device, const Kernel& kernel, const Geometry& geometry,
               std::int64_t nrhs);
  /// Room for `FieldValues::far_sizes`, which show the check where errors can be.
  Strided<RoughSize> far_sizes(const Device& device, const Call& call, int components,
                               std::int64_t nrhs);
  /// For new points.
  void forget() noexcept {
    for (Sampler& sampler : samplers_) sampler.forget();
  }

 private:
  template <class Real>
  Verdict judge(Workspace& workspace, const Sum<Real>& sum, int count, int round, double share);

  Summation summation_;
  double tolerance_;
  Against against_;
  double accuracy_;
  /// After a first round that could not tell, the smallest waits for so many safe results.
  int wary_checks_ = 0;
  std::array<Sampler, 2> samplers_;  ///< [direction]
  Buffer<std::byte> scratch_;
  Buffer<RoughSize> far_sizes_;
};

}  // namespace farfold::detail

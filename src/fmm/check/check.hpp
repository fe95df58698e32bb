#pragma once

// Whether a result keeps the promise of the tolerance (docs/accuracy.md).

#include <array>
#include <utility>

#include "fmm/check/sampling.hpp"

namespace farfold::detail {

/// What a check says of one right-hand side.
struct Finding {
  /// [field]: estimated norms over all targets.
  std::array<double, field_count> errors{}, results{}, allowed{};
  /// Of a virial: its estimated error over its norm, and over what it is allowed.
  double virial_error = 0, virial_excess = 0;
  /// The worst result's error over what it is allowed, raised where a sample tells less. Infinite
  /// for a result that is not finite.
  double excess = 0;
  /// The sample is large enough to say that the promise is kept.
  bool holds = true;
  /// Later checks of such results will be cheap too.
  bool ample = true;
  /// False if exact sums are not finite either, though the inputs are.
  bool exists = true;
  /// Of the `DirectSum` that could replace a result that is not ample. The refiner adds them.
  double direct_cost = 0, direct_share = 1;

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

  /// For one right-hand side. Waits. `device` has the memory. Inputs that are not finite pass, with
  /// errors of NaN. `in_double` says that the result is a product's, with that arithmetic.
  Finding run(const Device& device, const Call& call, bool in_double = false);

  [[nodiscard]] const Summation& summation() const noexcept { return summation_; }
  void set_summation(Summation summation) noexcept { summation_ = std::move(summation); }
  [[nodiscard]] double tolerance() const noexcept { return tolerance_; }
  [[nodiscard]] Against against() const noexcept { return against_; }
  /// As in `Summation`: what the exact sums of results like the last ones need.
  [[nodiscard]] double accuracy() const noexcept { return accuracy_; }

  /// Takes what checks of charges, with gradients, need on a geometry, so that they allocate
  /// nothing. They still serve the one before.
  void reserve(const Device& device, const Kernel& kernel, const Geometry& geometry,
               std::int64_t nrhs);
  /// Room for `FieldValues::far_sizes`, which show the check where errors can be.
  Strided<RoughSize> far_sizes(const Device& device, const Call& call);
  /// For new points.
  void forget() noexcept {
    for (Sampler& sampler : samplers_) sampler.forget();
  }

 private:
  [[nodiscard]] bool may_be_rough(const Call& call) const;
  Finding judge(Workspace& workspace, const Call& call, int count, int round, double share,
                bool rough = false);
  Finding judge_roughly(Workspace& workspace, const Call& call, int count, double share);

  Summation summation_;
  double tolerance_;
  Against against_;
  double accuracy_;
  /// After a first round that could not tell, the smallest waits for so many safe results.
  int wary_checks_ = 0;
  /// After rough sums failed a good result, so many checks take exact ones at once.
  int exact_checks_ = 0;
  Sampler samplers_[2];  ///< [direction]
  Buffer<std::byte> scratch_;
  Buffer<RoughSize> far_sizes_;
};

/// Of one right-hand side. Waits.
bool are_all_finite(Workspace& workspace, const SourceValues& inputs, std::int64_t sources);

/// Enqueues setting `found` if one right-hand side's fields hold a NaN or an Inf.
void find_not_finite(const Workspace& workspace, const FieldValues& fields, std::int64_t targets,
                     int* found);

}  // namespace farfold::detail

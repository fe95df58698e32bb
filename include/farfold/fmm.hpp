#pragma once

#include <array>
#include <concepts>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>

#include "farfold/device.hpp"
#include "farfold/fields.hpp"
#include "farfold/kernel.hpp"
#include "farfold/m2l.hpp"
#include "farfold/options.hpp"

namespace farfold {

namespace detail {
struct FmmAccess;
template <class Real>
class FmmPlan;
}  // namespace detail

struct FmmOptions {
  FARFOLD_MEMBERS(FARFOLD_FMM_OPTIONS)  // see farfold/options.h
};

/// The seconds that an `apply` spent in each stage.
struct StageSeconds {
  double gather = 0;  ///< bringing the charges into the tree's order
  double p2m = 0;
  double m2m = 0;
  double m2l = 0;
  double l2l = 0;
  double l2p = 0;  ///< with writing the outputs
  double p2p = 0;
};

struct FmmApplyOptions {
  FARFOLD_MEMBERS(FARFOLD_FMM_APPLY_OPTIONS)  // see farfold/options.h
};

/// Relative L2 errors at sampled targets; 0 for an output that was left out.
struct ErrorEstimate {
  double potential;
  double gradient;
  double hessian;
};

/// An adaptive fast multipole method: u[i] = sum over j of K(target i - source j) * charge[j].
///
/// Calls on one object must not overlap, also on the device. After any error it is as it was, but
/// that it may have refined.
template <std::floating_point Real>
class Fmm {
 public:
  /// @throws Error `unreachable_tolerance`, or `unsupported` if the kernel cannot run on `device`.
  Fmm(Device device, Kernel kernel, FmmOptions options = {});
  Fmm(Fmm&&) noexcept;
  Fmm& operator=(Fmm&&) noexcept;
  ~Fmm();

  /// Copies the points from host or device memory, builds their tree, and waits for `stream`. Later
  /// calls reuse memory and operators. Points in double keep their detail whatever `Real` is.
  /// Without targets, the sources are their own.
  /// @throws Error `not_finite`, naming the first such point, or `unreachable_tolerance` for a
  ///   kernel that is too rough on the scales of these points, if they are too many to sum
  ///   directly.
  void set_points(AnyPoints sources, Stream stream = {});
  void set_points(AnyPoints sources, AnyPoints targets, Stream stream = {});

  /// The same for `laplace`, with a radius for each source. A pair takes the larger of its two, a
  /// separate target has none, and a point adds nothing to itself.
  /// @throws Error `invalid_argument` or `not_finite`, naming the first radius that is bad.
  void set_points(AnyPoints sources, Softening softening, Stream stream = {});
  void set_points(AnyPoints sources, AnyPoints targets, Softening softening, Stream stream = {});

  /// Changes the box, and keeps the plan. `set_points` must follow before the next product.
  /// @throws Error as the constructor does.
  void set_period(const Period& period);

  /// Multiplies the direct term of each pair's nearest image, in both directions, by a scale: one
  /// for all, or one a pair. It copies them in place of earlier ones, waits for `stream`, and keeps
  /// them for later points, which must be their own targets.
  /// @throws Error `invalid_argument`, naming an index out of range or a pair with two scales.
  void set_exclusions(IndexPairs pairs, double scale = 0, Stream stream = {});
  void set_exclusions(IndexPairs pairs, AnyReals scales, Stream stream = {});

  /// Replaces the targets. The sources' tree stays, unless a target lies outside its root.
  void set_targets(AnyPoints targets, Stream stream = {});

  /// Overwrites `outputs`, in the order of the targets as given.
  ///
  /// Memory: the arrays are borrowed, live on the plan's device and must not overlap. Their lengths
  ///   give the number of right-hand sides.
  /// Stream: the CPU blocks, and so does a check. Without one, CUDA enqueues the work and neither
  ///   allocates nor waits, so a graph can capture it. Only the first call with dipoles or Hessians
  ///   for a set of points may allocate. Periodic laplace without `neutralise` first waits for the
  ///   net charge, to refuse one.
  /// Determinism: the same sequence of calls gives the same bits.
  /// @throws Error `invalid_argument`, `wrong_memory` or `unsupported`, leaving `outputs`
  /// untouched.
  ///   `unreachable_tolerance` or `not_finite` from the check, leaving them unspecified.
  void apply(Inputs<Real> inputs, Outputs<Real> outputs, Stream stream = {},
             FmmApplyOptions options = {});

  /// `Outputs::virial` of one right-hand side, on the host. Allocates, and waits.
  [[nodiscard]] std::array<std::array<double, 3>, 3> virial(ArrayView<const Real> charges,
                                                            Stream stream = {},
                                                            FmmApplyOptions options = {});

  /// The product with the transpose of what `apply` multiplies by: `inputs` are at the targets, and
  /// `outputs` at the sources. For a complex kernel it's the conjugate transpose. The first call
  /// for a set of points allocates and waits; the others are like `apply`.
  void apply_transposed(Inputs<Real> inputs, Outputs<Real> outputs, Stream stream = {},
                        FmmApplyOptions options = {});

  /// A second solver with these points, whose tree it shares, and with `reduced_precision` off. Its
  /// `apply` is one fixed map, linear to rounding, as Krylov methods need. That map is checked
  /// here, on random charges, and again in the first call after new points. Waits for `stream`.
  [[nodiscard]] Fmm linear(Stream stream = {}) const;

  /// What the last checked call found: for each field, the worst right-hand side's error.
  [[nodiscard]] std::optional<ErrorEstimate> measured_error() const noexcept;

  /// Compares the `results` of an `apply` with direct sums at up to `samples` targets, over all
  /// right-hand sides. Allocates, and waits.
  [[nodiscard]] ErrorEstimate estimate_error(Inputs<Real> inputs, Outputs<Real> results,
                                             std::int64_t samples = 1000, Stream stream = {}) const;

  /// The pairs that `far_field_only` leaves out. Both calls wait.
  [[nodiscard]] std::int64_t near_pair_count(Stream stream = {}) const;
  /// Writes them as CSR, on the plan's device: target i's sources, in no set order, are `columns`
  /// from `row_offsets[i]` up to `row_offsets[i + 1]`.
  void near_pairs(ArrayView<std::int64_t> row_offsets, ArrayView<std::int32_t> columns,
                  Stream stream = {}) const;
  void near_pairs(ArrayView<std::int64_t> row_offsets, ArrayView<std::int64_t> columns,
                  Stream stream = {}) const;

  /// What M2L does on each level. Empty if all pairs are near.
  [[nodiscard]] std::span<const LevelReport> levels() const noexcept;

 private:
  friend struct detail::FmmAccess;
  explicit Fmm(std::unique_ptr<detail::FmmPlan<Real>> plan);

  std::unique_ptr<detail::FmmPlan<Real>> plan_;
};

extern template class Fmm<float>;
extern template class Fmm<double>;

}  // namespace farfold

#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "farfold/array_view.hpp"
#include "farfold/device.hpp"
#include "farfold/interactions.hpp"
#include "farfold/operators.hpp"
#include "farfold/options.hpp"

namespace farfold {

enum class Method {
  automatic,     ///< the fastest that applies, level by level
  reference,     ///< plain Eigen loops over dense operators, in double, on the host
  gemv,          ///< one BLAS gemv a target, on its 216 slots
  gemv_batched,  ///< one batched gemv an offset
  gemm,          ///< compressed operators, offset by offset: any kernel, any lists
  folded,        ///< 26 compressed products a cell: kernels with parity, standard lists
};

/// The enumerator's name.
std::string_view to_string(Method method);

struct M2LOptions {
  FARFOLD_MEMBERS(FARFOLD_M2L_OPTIONS)  // see farfold/options.h
};

struct M2LApplyOptions {
  FARFOLD_MEMBERS(FARFOLD_M2L_APPLY_OPTIONS)  // see farfold/options.h
};

/// What a plan does on one level that has pairs.
struct LevelReport {
  int level;
  std::int64_t cells;  ///< targets
  std::int64_t pairs;
  Method method;
  int order;
  int rank;                    ///< order^3 for the dense methods
  int full_precision_rank;     ///< the leading modes that keep the plan's precision
  std::string why_not_folded;  ///< empty if it did fold
};

/// A plan for the multipole-to-local step: it uploads its operators once and applies them often.
template <std::floating_point Real>
class M2L {
 public:
  /// Builds what `operators` lacks, and waits for the device.
  /// @throws Error `unsupported` if the method cannot serve this kernel or these lists,
  ///   `unreachable_tolerance` if `Real` is too short for the tolerance, or `out_of_memory`.
  M2L(Device device, Operators operators, const Interactions& interactions,
      M2LOptions options = {});
  M2L(M2L&&) noexcept;
  M2L& operator=(M2L&&) noexcept;
  ~M2L();

  /// locals[t][l] += sum over t's sources s and their nodes m of K(node l - node m) *
  /// multipoles[s][m].
  ///
  /// Layout: [right-hand side][cell][component][node], with cells in the order given to
  ///   `Interactions`. The lengths give the number of right-hand sides.
  /// Memory: both arrays are borrowed, live on the plan's device and must not overlap.
  /// Accuracy: the first product after the lists are set measures its error against the dense
  ///   operators, and refines the plan until it meets the tolerance. That allocates and waits. It
  ///   is left to the next product by `check = false`, a graph capture, and zero or NaN multipoles.
  /// Stream: otherwise CUDA enqueues the work without allocating or waiting; keep the plan and the
  ///   arrays until it is done. The CPU blocks. Calls on one plan share scratch memory and must not
  ///   run concurrently.
  /// Determinism: the same sequence of calls gives the same bits.
  /// @throws Error `invalid_argument` or `wrong_memory`, leaving `locals` untouched;
  ///   `unreachable_tolerance`, or `not_finite` for an overflow, leaving them untouched unless they
  ///   were to be overwritten; `device_failure` for a failed launch, leaving them unspecified.
  void apply(ArrayView<const Real> multipoles, ArrayView<Real> locals, Stream stream = {},
             M2LApplyOptions options = {});

  /// The same for scattered expansions: tables of pointers, [right-hand side][cell]. A null source
  /// is zero, and a null target is skipped. The tables live where the expansions do. Their entries
  /// are not checked, and no local may overlap another expansion.
  void apply(ArrayView<const Real* const> multipoles, ArrayView<Real* const> locals,
             Stream stream = {}, M2LApplyOptions options = {});

  /// The product with the transpose of what `apply` multiplies by: from an expansion for each
  /// target to one for each source. The first call for a set of lists allocates and waits, and
  /// it is checked apart from `apply`.
  void apply_transposed(ArrayView<const Real> at_targets, ArrayView<Real> at_sources,
                        Stream stream = {}, M2LApplyOptions options = {});
  void apply_transposed(ArrayView<const Real* const> at_targets, ArrayView<Real* const> at_sources,
                        Stream stream = {}, M2LApplyOptions options = {});

  /// Swaps in other cells and lists, keeping the operators on the device as they have been refined.
  /// Waits for `stream`. After an error the plan is as it was. Graphs captured earlier must be
  /// captured again.
  void set_interactions(const Interactions& interactions, Stream stream = {});

  /// Of `apply`, as refined so far.
  [[nodiscard]] std::span<const LevelReport> levels() const noexcept;
  /// The working memory that `apply` uses, apart from operators and lists.
  [[nodiscard]] std::size_t scratch_bytes() const noexcept;

 private:
  class Plan;

  std::unique_ptr<Plan> plan_;
};

extern template class M2L<float>;
extern template class M2L<double>;

}  // namespace farfold

#pragma once

// M2L and the whole FMM across MPI ranks. Link with farfold::mpi.

#include <mpi.h>

#include <concepts>
#include <cstddef>
#include <memory>
#include <span>
#include <utility>

#include "farfold/detail/agreement.hpp"
#include "farfold/detail/distributed_plan.hpp"
#include "farfold/fmm.hpp"
#include "farfold/m2l.hpp"
#include "farfold/mpi_types.hpp"

namespace farfold {
namespace detail {

/// Collective: it duplicates `communicator`.
/// @throws Error `invalid_argument`, on this rank alone, if MPI cannot be used with it.
std::shared_ptr<Ranks> make_mpi_ranks(MPI_Comm communicator);

/// Throws unless MPI is between its start and its end.
void require_running_mpi();

}  // namespace detail

/// `M2L` on the standard lists of cells that are spread over ranks.
///
/// The constructor, `apply`, `apply_transposed` and `set_cells` are collective. What one rank
/// refuses is an `Error` on all of them, with that rank's code and message.
template <std::floating_point Real>
class DistributedM2L {
 public:
  /// `cells` are this rank's own, in any order, in host or device memory. Any partition will do.
  /// The ranks may have different devices, but need equal operators, and the same `method`,
  /// `reduced_precision` and `period`. The plan works on a duplicate of `communicator`.
  /// @throws Error as `Interactions` and `M2L` do, and `invalid_argument` for a cell that two ranks
  ///   own or for options that differ.
  DistributedM2L(MPI_Comm communicator, Device device, Operators operators, CellView cells,
                 DistributedM2LOptions options = {}, Stream stream = {})
      : plan_(detail::make_distributed_plan<Real>(detail::make_mpi_ranks(communicator),
                                                  std::move(device), std::move(operators), cells,
                                                  options, stream)) {}

  /// As in `M2L`, with an expansion for each of this rank's cells in both arrays. All ranks give
  /// the same options, and those with cells the same number of right-hand sides. The check sums the
  /// error over all ranks, which refine together.
  ///
  /// On CUDA it waits for the work that `stream` already holds and for the ghosts, and leaves the
  /// rest enqueued. So no graph can capture it.
  void apply(ArrayView<const Real> multipoles, ArrayView<Real> locals, Stream stream = {},
             M2LApplyOptions options = {}) {
    plan().apply(false, multipoles, locals, stream, options);
  }
  void apply(ArrayView<const Real* const> multipoles, ArrayView<Real* const> locals,
             Stream stream = {}, M2LApplyOptions options = {}) {
    plan().apply(false, multipoles, locals, stream, options);
  }

  void apply_transposed(ArrayView<const Real> at_targets, ArrayView<Real> at_sources,
                        Stream stream = {}, M2LApplyOptions options = {}) {
    plan().apply(true, at_targets, at_sources, stream, options);
  }
  void apply_transposed(ArrayView<const Real* const> at_targets, ArrayView<Real* const> at_sources,
                        Stream stream = {}, M2LApplyOptions options = {}) {
    plan().apply(true, at_targets, at_sources, stream, options);
  }

  /// Swaps in other cells or another partition, keeping the operators on the device. Waits for
  /// `stream`. After an error the plan is as it was.
  void set_cells(CellView cells, Stream stream = {}) { plan().set_cells(cells, stream); }

  // These describe this rank, and are not collective.
  [[nodiscard]] std::span<const LevelReport> levels() const noexcept {
    return plan_ ? plan_->levels() : std::span<const LevelReport>();
  }
  /// With the ghosts and their messages.
  [[nodiscard]] std::size_t scratch_bytes() const noexcept {
    return plan_ ? plan_->scratch_bytes() : 0;
  }
  [[nodiscard]] Traffic traffic() const noexcept { return plan_ ? plan_->traffic() : Traffic{}; }

 private:
  detail::DistributedPlan<Real>& plan() {
    if (!plan_) throw Error(ErrorCode::invalid_argument, "the plan was moved from");
    return *plan_;
  }

  std::unique_ptr<detail::DistributedPlan<Real>> plan_;
};

/// `Fmm` on points that are spread over ranks (docs/distributed-fmm.md). Each rank gives any share
/// of the points, even none, and gets the results at its own targets in its own order.
///
/// All calls but `measured_error`, `levels` and `traffic` are collective, and wait. What one rank
/// refuses is an `Error` on all of them. Exclusions, the virial, `far_field_only`, `near_pairs`,
/// `linear`, `estimate_error` and short waves are `unsupported`.
template <std::floating_point Real>
class DistributedFmm : public Fmm<Real> {
 public:
  /// The ranks may have different devices, but need the same kernel and options. It works on a
  /// duplicate of `communicator`.
  DistributedFmm(MPI_Comm communicator, const Device& device, const Kernel& kernel,
                 const FmmOptions& options = {})
      : Fmm<Real>(detail::make_together(detail::make_mpi_ranks(communicator), [&](auto ranks) {
          return detail::make_distributed_fmm<Real>(std::move(ranks), device, kernel, options);
        })) {}

  [[nodiscard]] Traffic traffic() const { return detail::traffic_of(*this); }
};

}  // namespace farfold

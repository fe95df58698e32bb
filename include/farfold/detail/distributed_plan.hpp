#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "farfold/detail/ranks.hpp"
#include "farfold/fmm.hpp"
#include "farfold/mpi_types.hpp"

namespace farfold::detail {

/// `DistributedM2L` on any `Ranks`. It is an interface, so that the library exports only the
/// function that makes it.
template <class Real>
class DistributedPlan {
 public:
  virtual ~DistributedPlan() = default;

  virtual void apply(bool transposed, ArrayView<const Real> inputs, ArrayView<Real> outputs,
                     Stream stream, M2LApplyOptions options) = 0;
  virtual void apply(bool transposed, ArrayView<const Real* const> inputs,
                     ArrayView<Real* const> outputs, Stream stream, M2LApplyOptions options) = 0;
  virtual void set_cells(CellView cells, Stream stream) = 0;

  [[nodiscard]] virtual std::span<const LevelReport> levels() const noexcept = 0;
  [[nodiscard]] virtual std::size_t scratch_bytes() const noexcept = 0;
  [[nodiscard]] virtual Traffic traffic() const noexcept = 0;
};

template <class Real>
std::unique_ptr<DistributedPlan<Real>> make_distributed_plan(const std::shared_ptr<Ranks>& ranks,
                                                             Device device, Operators operators,
                                                             CellView cells,
                                                             const DistributedM2LOptions& options,
                                                             Stream stream);

/// An `Fmm` whose calls are collective. This one is not: the ranks compare their options in
/// `set_points`.
template <class Real>
Fmm<Real> make_distributed_fmm(std::shared_ptr<Ranks> ranks, const Device& device,
                               const Kernel& kernel, const FmmOptions& options);

/// @throws Error `invalid_argument` for an `Fmm` of one process.
template <class Real>
Traffic traffic_of(const Fmm<Real>& fmm);

}  // namespace farfold::detail

#pragma once

// Views to pass by value to your own CUDA kernels. They borrow their arrays, check nothing, and
// work wherever those arrays are, so also on the host.

#include <concepts>
#include <cstdint>

#include "farfold/cell.hpp"
#include "farfold/interactions.hpp"
#include "farfold/operators.hpp"

namespace farfold {

/// One level's dense operators. Valid while the `DenseOperators` or a copy of it lives.
template <std::floating_point Real>
class OperatorView {
 public:
  explicit OperatorView(const DenseOperators<Real>& operators) noexcept
      : matrices_(operators.matrices.get()),
        factor_(operators.factor),
        multipole_size_(operators.multipole_size),
        local_size_(operators.local_size) {}

  /// As in `Operators`: order^3 for a real scalar kernel.
  [[nodiscard]] FARFOLD_HOST_DEVICE int multipole_size() const { return multipole_size_; }
  [[nodiscard]] FARFOLD_HOST_DEVICE int local_size() const { return local_size_; }
  /// Multiplies every entry of `matrix`.
  [[nodiscard]] FARFOLD_HOST_DEVICE double factor() const { return factor_; }

  /// [source value][target value], without the factor. Offsets are numbered by `offset_index`.
  [[nodiscard]] FARFOLD_HOST_DEVICE const Real* matrix(int offset) const {
    return matrices_ + std::int64_t{offset} * multipole_size_ * local_size_;
  }

  /// K(target node - source node): an entry of `matrix` times the factor.
  [[nodiscard]] FARFOLD_HOST_DEVICE Real operator()(int offset, int source, int target) const {
    // The factor alone may be out of a float's range where the product is not.
    return static_cast<Real>(factor_ * matrix(offset)[source * local_size_ + target]);
  }

 private:
  const Real* matrices_;
  double factor_;
  int multipole_size_, local_size_;
};

/// Who acts on whom, in the caller's numbering of the cells, from 0. Valid while the `Interactions`
/// or a copy of it lives.
class InteractionView {
 public:
  explicit InteractionView(const Interactions& interactions) noexcept
      : arrays_(interactions.arrays()), target_count_(interactions.target_count()) {}

  [[nodiscard]] FARFOLD_HOST_DEVICE std::int64_t target_count() const { return target_count_; }

  [[nodiscard]] FARFOLD_HOST_DEVICE int level(std::int64_t target) const {
    return arrays_.levels[arrays_.target_boxes[target] >> 3];
  }

  /// The target's place among its siblings, for `slot_offset`.
  [[nodiscard]] FARFOLD_HOST_DEVICE int octant(std::int64_t target) const {
    return arrays_.target_boxes[target] & 7;
  }

  /// The source that acts on `target` across an offset, 0 <= offset < 316, or -1.
  [[nodiscard]] FARFOLD_HOST_DEVICE std::int32_t source(std::int64_t target, int offset) const {
    const std::int32_t box = arrays_.source_box(arrays_.target_boxes[target], offset);
    return box < 0 ? -1 : arrays_.source_cells[box];
  }

  /// The source that acts on `target` from a slot, 0 <= slot < 216, or -1. Given lists may also
  /// hold pairs beyond the slots, which only `source` finds.
  [[nodiscard]] FARFOLD_HOST_DEVICE std::int32_t source_in_slot(std::int64_t target,
                                                                int slot) const {
    const int offset = offset_index(slot_offset(octant(target), slot));
    return offset < 0 ? -1 : source(target, offset);
  }

 private:
  detail::InteractionArrays arrays_;
  std::int64_t target_count_;
};

}  // namespace farfold

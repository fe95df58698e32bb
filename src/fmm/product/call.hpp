#pragma once

#include "core/side_stream.hpp"
#include "fmm/arrays/arguments.hpp"
#include "fmm/geometry/geometry.hpp"
#include "fmm/near/near_field.hpp"

namespace farfold::detail {

class VirialSum;

/// All that one product works with. It borrows from the solver.
struct Call : CallArrays {
  const Device& device;
  const Geometry& geometry;
  Direction direction;
  const NearLists& near_lists;  ///< of the receiving tree
  const NearField& near;
  const SideStream& side_stream;
  const Lattice& lattice;
  bool exclude_self;
  Stream stream;
  /// Null unless the call has one right-hand side, with its potential, gradient and virial. Each
  /// part then adds its terms, as if the kernel were even: the transposed product's complete them.
  VirialSum* virial_sum = nullptr;
  /// It may take more memory, for more right-hand sides than the plan was made for.
  bool may_allocate = false;

  [[nodiscard]] const PointTree& from() const { return geometry.from(direction); }
  [[nodiscard]] const PointTree& to() const { return geometry.to(direction); }

  [[nodiscard]] DirectShape shape() const {
    return CallArrays::shape(direction == Direction::transposed);
  }
  /// That a target receives on one right-hand side.
  [[nodiscard]] int values() const { return fields.components * shape().outputs(); }

  /// The same call for other arrays, which are in the caller's order.
  [[nodiscard]] Call with(const CallArrays& arrays) const {
    Call other = *this;
    static_cast<CallArrays&>(other) = arrays;
    other.sources.order = from().order.data();
    other.fields.order = to().order.data();
    return other;
  }
  [[nodiscard]] Call part(std::int64_t first, std::int64_t count = 1) const {
    return with(rhs(first, count));
  }
};

}  // namespace farfold::detail

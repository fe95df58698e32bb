#pragma once

#include <vector>

#include "core/buffer.hpp"
#include "cpu/loops.hpp"
#include "m2l/engine.hpp"

namespace farfold::detail::cpu {

/// One side's change of basis: from nodes to modes for sources, and back for targets.
///
/// If folded, butterflies split the nodal values into the 8 parity classes, and a mode meets only
/// its own class.
template <class Real>
class PackedBasis {
 public:
  /// Rows of modes have `width` >= `rank` values. On the source side those past `rank` become 0.
  PackedBasis(const CompressedRequest& request, Side side, int rank, int width);

  [[nodiscard]] BasisChange<Real> change() const {
    return {slots_, before_, blocks_, after_, taps_.data(), weights_.data()};
  }

  /// For `transform_siblings`, if folded.
  [[nodiscard]] const Real* signs() const { return signs_.data(); }

 private:
  Slots slots_;
  std::vector<Butterfly> before_, after_;
  std::vector<BasisBlock> blocks_;
  std::vector<int> taps_;
  Buffer<Real> weights_, signs_;
};

}  // namespace farfold::detail::cpu

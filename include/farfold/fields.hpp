#pragma once

#include <array>
#include <concepts>

#include "farfold/array_view.hpp"

namespace farfold {

/// Borrowed points, in host or device memory.
template <std::floating_point Real>
using PointView = ArrayView<const std::array<Real, 3>>;

/// What the sources carry.
template <std::floating_point Real>
struct Inputs {
  ArrayView<const Real> charges = {};  ///< [right-hand side][source]
};

/// What the targets receive. An array that is left out is not computed.
template <std::floating_point Real>
struct Outputs {
  ArrayView<Real> potential = {};  ///< [right-hand side][target]
  /// [right-hand side][target], with respect to the target
  ArrayView<std::array<Real, 3>> gradient = {};
};

}  // namespace farfold

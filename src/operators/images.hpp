#pragma once

// From the stored matrices to all operators and to the folded ones, for the host and the device.

#include "farfold/cell.hpp"

namespace farfold::detail {

/// An offset's operator: the image of a stored matrix in the mirrors of some axes.
struct OperatorImage {
  int matrix;
  int mirror;
};

/// The transform of the operators between two families along one axis, where they lie `apart` or
/// level. It takes the signs that the transforms give the second child of the source and of the
/// target, and the entries at the distance of the families, at one cell more, and at one cell.
FARFOLD_HOST_DEVICE constexpr double fold_step(bool apart, double source_sign, double target_sign,
                                               double centre, double beyond, double one) {
  return ((1 + source_sign * target_sign) * centre + source_sign * beyond +
          (apart ? target_sign : source_sign) * one) /
         4;
}

}  // namespace farfold::detail

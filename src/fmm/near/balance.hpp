#pragma once

// Balancing the near field against the far field (docs/fmm-method.md).

#include <cstdint>

#include "farfold/fmm.hpp"
#include "fmm/near/near_field.hpp"
#include "tree/root_cube.hpp"

namespace farfold::detail {

/// The share of the leaf size at which near and far field cost the same.
inline constexpr double even_filling = 0.4;

/// The leaf size for this kernel and `options`, from the one that suits one right-hand side of 1 /
/// r.
std::int64_t balanced_leaf_size(std::int64_t plain, const Kernel& kernel, const NearField& near,
                                const FmmOptions& options);

/// `box`, grown upwards so that evenly spread points would fill the leaves of a root around it as
/// suits `leaf_size`. Levels alone change a leaf's points eightfold.
Box balanced_box(Box box, std::int64_t points, std::int64_t leaf_size);

}  // namespace farfold::detail

#pragma once

#include "operators/operator_set.hpp"

namespace farfold::detail {

/// The compressed operators between cells of `width`, and their factor at that width. A `rank`
/// takes the place of the tolerance, as far as the operators have modes above rounding.
LevelOperators compress(const Kernel& kernel, double width, const OperatorOptions& options,
                        std::optional<int> rank = std::nullopt);

}  // namespace farfold::detail

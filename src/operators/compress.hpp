#pragma once

#include "operators/operator_set.hpp"

namespace farfold::detail {

/// The compressed operators between cells of `width`, and their factor at that width.
LevelOperators compress(const Kernel& kernel, double width, const OperatorOptions& options);

}  // namespace farfold::detail

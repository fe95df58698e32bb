#pragma once

// `evaluate` for many systems (docs/batches.md).

#include "fmm/evaluation.hpp"

namespace farfold::detail {

/// Checks the shapes of a request's `batch`.
void check_batch(const Request& request, const Points& points, bool has_virial);

/// As `evaluate_system`, for a request with such a batch. `setup` has none of its periods.
bool evaluate_batch(Store& store, const Setup& setup, const Request& request, const Points& points,
                    const CallArrays& arrays);

}  // namespace farfold::detail

#pragma once

// Runs the steps of fmm/sums/ewald_steps.hpp that sweep the sources, with vectors on a CPU.

#include "fmm/sums/ewald_steps.hpp"

namespace farfold::detail {

void sum_short_range(const Device& device, const ShortRangeJob& job, int components,
                     int derivatives, Stream stream);
void sum_modes(const Device& device, const SumModes& step, Stream stream);

}  // namespace farfold::detail

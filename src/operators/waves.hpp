#pragma once

// The limit that the order sets to an oscillating kernel.

#include "farfold/kernel.hpp"

namespace farfold::detail {

/// The most that fit along an edge of a cell of `width`. 0 for a kernel without a wavenumber.
double wavelengths(const Kernel& kernel, double width);

/// @throws Error `unreachable_tolerance` if no order resolves the wave in cells of `width`, unless
///   it decays to below `tolerance` on its way across one. The message names any `widest` cells
///   that plane waves serve, in wavelengths.
void check_wavelengths(const Kernel& kernel, double width, double tolerance, double widest = 0);

}  // namespace farfold::detail

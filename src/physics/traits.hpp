#pragma once

#include <optional>

#include "farfold/kernel.hpp"

namespace farfold::detail {

/// The axes along which a kernel is odd, with x = 4, y = 2 and z = 1, if it has a parity along all.
std::optional<int> odd_axes(const KernelTraits& traits);

/// Probes the kernel at the distances that M2L sees between cells of `width`, and throws
/// `invalid_argument` if it strays from its traits by enough to matter at `tolerance`.
void check_traits(const Kernel& kernel, double width, double tolerance);

}  // namespace farfold::detail

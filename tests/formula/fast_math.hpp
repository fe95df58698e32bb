#pragma once

// Kernels from a file that is built with -O3 -ffast-math.

#include "farfold/kernel.hpp"

namespace farfold::test {

/// 1 / r
Kernel fast_math_laplace();

/// exp(x) sin(y) log(z), which takes each function that has a vector form of its own.
Kernel fast_math_waves();

}  // namespace farfold::test

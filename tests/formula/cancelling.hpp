#pragma once

#include "farfold/kernel.hpp"

namespace farfold::test {

/// erf(r) / r by `make_kernel`.
Kernel smeared_functor();

}  // namespace farfold::test

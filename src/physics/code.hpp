#pragma once

#include <string_view>
#include <vector>

#include "farfold/p2p/direct.hpp"

namespace farfold::detail {

// Each sets its half of `code`, if the library was compiled with the program of that `pair_source`.
// The second needs a build with CUDA.
void find_cpu_code(std::string_view source, const std::vector<double>& constants, Direct& code);
void find_cuda_code(std::string_view source, const std::vector<double>& constants, Direct& code);

}  // namespace farfold::detail

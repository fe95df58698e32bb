#pragma once

#include <string>
#include <vector>

#include "farfold/p2p/direct.hpp"
#include "formula/program.hpp"

namespace farfold::detail {

/// A `Program` as a CUDA kernel `direct(DirectJob, Pair)`, whose second argument is `constants`. So
/// kernels that differ only in their parameters have the same text.
struct CudaSource {
  std::string text;
  std::vector<double> constants;  ///< at least one
};

/// With `held` targets a lane.
CudaSource cuda_source(const Program& program, Limits limits, Precision precision, int held);

}  // namespace farfold::detail

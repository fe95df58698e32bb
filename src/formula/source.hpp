#pragma once

// A `Program` as C++. Its constants are data, so kernels that differ only in those have one text.

#include <string>
#include <vector>

#include "farfold/p2p/direct.hpp"
#include "formula/program.hpp"

namespace farfold::detail {

/// The members of a Pair (farfold/p2p/pairs.hpp), whose only data is `Real constants[]`.
std::string pair_source(const Program& program);

/// A CUDA kernel `direct(DirectJob, Pair)`, whose second argument is `constants`.
struct CudaSource {
  std::string text;
  std::vector<double> constants;  ///< at least one
};

/// With `held` targets a lane, or for the jobs that have a list.
CudaSource cuda_source(const Program& program, Limits limits, Precision precision, int held,
                       bool listed = false);

}  // namespace farfold::detail

#pragma once

// Compiles a `Program` for CUDA at run time. Only builds with CUDA have these.

#include <string>
#include <vector>

#include "farfold/p2p/direct.hpp"
#include "formula/program.hpp"

namespace farfold::detail {

struct Cubin {
  std::string image;
  bool spills;
};

struct CompiledPair {
  const Cubin* cubin;  ///< lives as long as the process
  std::vector<double> constants;
  int held;  ///< targets a lane
};

/// For an architecture such as 90. It needs no device, and compiles each text once a process.
/// @throws Error `unsupported` if NVRTC fails, as it does for an architecture that it doesn't know.
CompiledPair compile_pair(const Program& program, Limits limits, Precision precision,
                          int architecture);

/// As `Direct::on_cuda`, with these `limits` whatever it is given.
decltype(Direct::on_cuda) load_pair(const Device& device, const Program& program, Limits limits,
                                    Precision precision);

}  // namespace farfold::detail

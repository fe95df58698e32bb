#pragma once

// Compiles a `Program` for CUDA at run time. Only builds with CUDA have these.

#include <span>
#include <string>
#include <vector>

#include "farfold/p2p/direct.hpp"
#include "formula/program.hpp"

namespace farfold::detail {

struct Cubin {
  std::string image;  ///< machine code, or PTX for a card that NVRTC does not know
  bool spills;        ///< false for PTX, which has no registers yet
};

struct CompiledPair {
  const Cubin* cubin;  ///< lives as long as the process
  std::vector<double> constants;
  int held;  ///< targets a lane
};

/// "sm_90" for 90 if that is `supported`. Otherwise the last one before it, as in "compute_89",
/// whose PTX the driver compiles.
std::string nvrtc_target(int architecture, std::span<const int> supported);

/// For an architecture such as 90. It needs no device, and compiles each text once a process.
/// @throws Error `unsupported` if NVRTC fails, or has dropped the architecture.
CompiledPair compile_pair(const Program& program, Limits limits, Precision precision,
                          int architecture, bool listed);

/// As `Direct::on_cuda`, with these `limits` whatever it is given. It serves either the jobs that
/// are `listed` or the others, since few calls need both and each takes long to compile.
decltype(Direct::on_cuda) load_pair(const Device& device, const Program& program, Limits limits,
                                    Precision precision, bool listed);

}  // namespace farfold::detail

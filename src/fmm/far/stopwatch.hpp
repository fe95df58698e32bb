#pragma once

#include <chrono>

#include "core/interrupt.hpp"
#include "core/memory.hpp"
#include "core/nvtx_range.hpp"
#include "farfold/fmm.hpp"

namespace farfold::detail {

/// A stage of a product: its name in profiles, and where its time goes.
struct Stage {
  const char* name;
  double StageSeconds::* seconds;
};

namespace stages {
inline constexpr Stage gather{"fmm: gather", &StageSeconds::gather};
inline constexpr Stage p2m{"fmm: P2M", &StageSeconds::p2m};
inline constexpr Stage m2m{"fmm: M2M", &StageSeconds::m2m};
inline constexpr Stage m2l{"fmm: M2L", &StageSeconds::m2l};
inline constexpr Stage l2l{"fmm: L2L", &StageSeconds::l2l};
inline constexpr Stage l2p{"fmm: L2P", &StageSeconds::l2p};
inline constexpr Stage p2p{"fmm: P2P", &StageSeconds::p2p};
}  // namespace stages

/// Marks the stages of an `apply` for profilers, and times them if its caller asked for that.
struct Stopwatch {
  const Device& device;
  Stream stream;
  StageSeconds* seconds;

  template <class Work>
  void run(const Stage& stage, const Work& work) const {
    const NvtxRange range(stage.name);
    const ProgressPhase phase(&stage == &stages::p2p ? "near field" : "far field");
    if (seconds == nullptr) return work();
    const auto now = [&] {
      synchronize(device, stream);
      return std::chrono::steady_clock::now();
    };
    const auto start = now();
    work();
    seconds->*stage.seconds += std::chrono::duration<double>(now() - start).count();
  }
};

}  // namespace farfold::detail

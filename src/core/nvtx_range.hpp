#pragma once

namespace farfold::detail {

/// Marks the rest of its scope as a phase in NVIDIA's profilers, in the NVTX domain "farfold". It
/// does not start CUDA, and does nothing without a profiler or in a build without CUDA.
class NvtxRange {
 public:
  /// `name` is the part, then the phase: "m2l: expand". docs/performance.md lists them.
  explicit NvtxRange(const char* name) noexcept;
  NvtxRange(const NvtxRange&) = delete;
  NvtxRange& operator=(const NvtxRange&) = delete;
  ~NvtxRange();  // NOLINT(performance-trivially-destructible): only in a build without CUDA
};

}  // namespace farfold::detail

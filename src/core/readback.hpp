#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "farfold/device.hpp"

namespace farfold::detail {

/// What kernels need to hand small results to the host, with no fill before them and no copy after.
struct Readback {
  static constexpr std::size_t result_bytes = 1 << 16;
  static constexpr std::size_t counter_count = 256;

  /// One for the current CUDA device. Pinning takes far longer than any kernel here, so the process
  /// keeps them all. Let it go only once `stream` is done with it.
  static std::shared_ptr<const Readback> borrow(const Device& device, Stream stream);

  std::byte* results;            ///< pinned
  unsigned long long* counters;  ///< on the device: each kernel finds them zero, and leaves them so
};

}  // namespace farfold::detail

#pragma once

// The code of a direct interaction.

#include <functional>
#include <span>

#include "farfold/device.hpp"
#include "farfold/p2p/job.hpp"

namespace farfold::detail {

/// At distance zero, a source's `input` times `value` is added to a target's `output`.
struct Limit {
  int output, input;
  double value;
};

using Limits = std::span<const Limit>;

/// Runs the jobs of one shape. Either function may be empty.
struct Direct {
  /// Runs one group on the calling thread, with vectors of that many bytes.
  std::function<void(const DirectJob&, const TargetGroup&, Limits, int vector_bytes)> on_cpu;
  /// Enqueues all groups, and returns a `cudaError_t`.
  std::function<int(const DirectJob&, Limits, Stream)> on_cuda;
};

}  // namespace farfold::detail

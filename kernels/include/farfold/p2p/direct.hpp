#pragma once

// What a kernel holds for its direct interaction.

#include <functional>
#include <memory>
#include <span>

#include "farfold/device.hpp"
#include "farfold/p2p/job.hpp"

namespace farfold::detail {

class Symbolic;

/// At distance zero, a source's `input` times `value` is added to a target's `output`.
struct Limit {
  int output, input;
  double value;
};

using Limits = std::span<const Limit>;

/// The formula serves jobs of every shape. The code that was compiled ahead serves one right-hand
/// side of charges, sooner and faster.
struct Direct {
  std::shared_ptr<const Symbolic> formula;
  /// Runs one group on the calling thread, with vectors of that many bytes. May be empty.
  std::function<void(const DirectJob&, const TargetGroup&, Limits, int vector_bytes)> on_cpu;
  /// Enqueues all groups, and returns a `cudaError_t`. May be empty.
  std::function<int(const DirectJob&, Limits, Stream)> on_cuda;
  int compiled_derivatives = 1;
  /// Whether the kernel is its own transpose.
  bool symmetric = false;
};

}  // namespace farfold::detail

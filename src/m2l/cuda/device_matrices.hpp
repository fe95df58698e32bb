#pragma once

#include "core/buffer.hpp"
#include "cuda/modes.hpp"
#include "m2l/engine.hpp"

namespace farfold::detail::gpu {

/// How many modes run in which format. Both counts are whole chunks, padded with zeros.
struct ModeSplit {
  /// The leading block of each operator, in the plan's precision.
  int lead;
  /// The size of the whole operator in half precision, with that block zero; or 0.
  int tail;

  [[nodiscard]] int modes() const { return tail != 0 ? tail : lead; }
};

/// The cheapest split whose truncation and rounding together fit the error budget.
ModeSplit split_modes(const OperatorSet& set, bool reduced_precision);

/// The folded or per-offset operators on the device, and the powers of two that keep every half in
/// range whatever the data.
template <class Real>
struct DeviceMatrices {
  DeviceMatrices(const CompressedRequest& request, ModeSplit split);

  Buffer<Weights<Real>> lead;
  Buffer<Weights<Half>> tail;
  Buffer<Weights<Half>> tail_stream;  ///< empty where the device cannot stream
  int headroom = 0;                   ///< for `Compression`
  float target_scale = 0;             ///< for `Product`
  Real tail_scale = 0;                ///< for `Expansion`
};

}  // namespace farfold::detail::gpu

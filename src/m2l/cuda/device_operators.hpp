#pragma once

// The compressed operators on a GPU: host matrices in double, as the tensor cores' fragments.

#include <cstdint>
#include <vector>

#include "core/buffer.hpp"
#include "cuda/basis.hpp"
#include "m2l/cuda/pack_steps.hpp"
#include "m2l/engine.hpp"

namespace farfold::detail::gpu {

/// Fills one block from `entry(index in the chunk, column of the tile)`.
template <class T, class Entry>
void pack_block(Weights<T>* block, Entry entry) {
  for (int lane = 0; lane < block_weights; ++lane) block[lane] = pack_lane<T>(lane, entry);
}

/// One side's basis on the device, cut into the panels that `compress` or `expand` takes.
template <class Real>
struct DeviceBasis {
  /// Holds `modes` modes, a multiple of 8. Those that the set lacks are zero.
  DeviceBasis(const CompressedRequest& request, Side side, int modes);

  std::vector<BasisPanel<Real>> panels;  ///< they point into the arrays below
  Buffer<ImageNodes> image_nodes;
  Buffer<Real> zeros;
  std::vector<Buffer<std::int32_t>> mode_columns;
  std::vector<Buffer<Weights<Real>>> weights;
};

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
  bool streams = false;  ///< whether the device does; else the next two are empty
  Buffer<Weights<Real>> lead_stream;
  Buffer<Weights<Half>> tail_stream;
  int headroom = 0;        ///< for `Compression`
  float target_scale = 0;  ///< for `Product`
  Real tail_scale = 0;     ///< for `Expansion`
};

template <class Real>
struct DeviceOperators {
  explicit DeviceOperators(const CompressedRequest& request)
      : folded(request.folded),
        values(request.set->source.space.size()),
        split(split_modes(*request.set, request.reduced_precision)),
        source_basis(request, Side::source, split.modes()),
        target_basis(request, Side::target, split.modes()),
        matrices(request, split) {}

  bool folded;
  int values;  ///< of a multipole
  ModeSplit split;
  DeviceBasis<Real> source_basis, target_basis;
  DeviceMatrices<Real> matrices;
};

}  // namespace farfold::detail::gpu

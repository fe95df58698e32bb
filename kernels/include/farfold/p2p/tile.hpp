#pragma once

// The sizes of the direct interaction on CUDA.

#include "farfold/p2p/job.hpp"

namespace farfold::detail {

inline constexpr int warp_lanes = 32;
/// With so many targets a lane, a warp takes any group in one pass.
inline constexpr int most_held = max_group_targets / warp_lanes;
inline constexpr int most_threads = 8 * warp_lanes;  ///< of a block

/// How sources of three coordinates and so many inputs lie in shared memory.
struct DirectTile {
  int inputs, value_bytes;

  /// Of one source. A multiple of 128 would put all teams on the same banks.
  [[nodiscard]] FARFOLD_HOST_DEVICE constexpr int bytes() const {
    const int least = ((3 + inputs) * value_bytes + 15) / 16 * 16;
    return least % 128 == 0 ? least + 16 : least;
  }
  /// A warp's sources at a time. Most numbers of teams divide 96.
  [[nodiscard]] FARFOLD_HOST_DEVICE constexpr int batch() const { return bytes() <= 192 ? 96 : 32; }
  /// With their numbers.
  [[nodiscard]] FARFOLD_HOST_DEVICE constexpr int batch_bytes() const {
    return batch() * (bytes() + 4);
  }
  /// Of each group's block, so that few groups still fill a device.
  [[nodiscard]] constexpr int warps(int groups) const {
    constexpr int busy = 9000;
    constexpr int shared_bytes = 48 * 1024;
    int warps = most_threads / warp_lanes;
    while (warps > 1 && (groups > busy / warps || warps * batch_bytes() > shared_bytes)) warps /= 2;
    return warps;
  }
};

}  // namespace farfold::detail

#pragma once

// The sizes of the direct interaction on CUDA.

#include "farfold/p2p/job.hpp"

namespace farfold::detail {

inline constexpr int warp_lanes = 32;
/// With so many targets a lane, a warp takes any group in one pass.
inline constexpr int most_held = max_group_targets / warp_lanes;

/// How sources of `values` numbers lie in shared memory.
struct DirectTile {
  int values, value_bytes;

  /// Of one source. A multiple of 128 would put all teams on the same banks.
  [[nodiscard]] FARFOLD_HOST_DEVICE constexpr int bytes() const {
    const int least = (values * value_bytes + 15) / 16 * 16;
    return least % 128 == 0 ? least + 16 : least;
  }
  /// Sources at a time. Most numbers of teams divide 96.
  [[nodiscard]] FARFOLD_HOST_DEVICE constexpr int batch() const { return bytes() <= 192 ? 96 : 32; }
  /// Of a block.
  [[nodiscard]] FARFOLD_HOST_DEVICE constexpr int warps() const {
    return bytes() * batch() <= 8192 ? 4 : 1;
  }
};

}  // namespace farfold::detail

#pragma once

// Host matrices in double, turned into the tensor cores' fragments.

#include <bit>
#include <cstdint>

#include "cuda/modes.hpp"

namespace farfold::detail::gpu {

/// `Weights` in one block: one for each lane of a warp.
inline constexpr int block_weights = 32;

/// Fills one block from `entry(index in the chunk, column of the tile)`.
template <class T, class Entry>
void pack_block(Weights<T>* block, Entry entry) {
  for (int lane = 0; lane < block_weights; ++lane) {
    for (int i = 0; i < pack_size<T>; ++i) {
      const double value = entry(lane % 4 * pack_size<T> + i, lane / 4);
      T* const values = block[lane].values;
      if constexpr (is_half<T>) {
        values[i] = __float2half(static_cast<float>(value));
      } else if constexpr (std::is_same_v<T, float>) {
        const auto bits = std::bit_cast<std::uint32_t>(static_cast<float>(value));
        values[i] = std::bit_cast<float>((bits + 0x1000U) & ~0x1fffU);
        values[2 + i] = static_cast<float>(value - values[i]);
      } else {
        values[i] = value;
      }
    }
  }
}

}  // namespace farfold::detail::gpu

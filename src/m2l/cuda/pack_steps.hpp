#pragma once

// Steps of `for_each_row` that turn the stored operators into the tensor cores' fragments. On the
// device that takes less time than the copy of the result would.

#include <cmath>
#include <cstdint>
#include <cstring>

#include "cuda/modes.hpp"
#include "folding.hpp"
#include "m2l/for_each_row.hpp"
#include "operators/images.hpp"

namespace farfold::detail::gpu {

/// `Weights` in one block: one for each lane of a warp.
inline constexpr int block_weights = 32;

/// A lane's share of a block, from `entry(index in the chunk, column of the tile)`.
template <class T, class Entry>
FARFOLD_HOST_DEVICE Weights<T> pack_lane(int lane, Entry entry) {
  Weights<T> weights;
  T* const values = weights.values;
  for (int i = 0; i < pack_size<T>; ++i) {
    const double value = entry(lane % 4 * pack_size<T> + i, lane / 4);
    if constexpr (is_half<T>) {
      values[i] = __float2half(static_cast<float>(value));
    } else {
      values[i] = static_cast<T>(value);
    }
    if constexpr (std::is_same_v<T, float>) {
      std::uint32_t bits = 0;
      std::memcpy(&bits, &values[i], sizeof bits);
      bits = (bits + 0x1000U) & ~0x1fffU;
      std::memcpy(&values[i], &bits, sizeof bits);
      values[2 + i] = static_cast<float>(value - values[i]);
    }
  }
  return weights;
}

/// The folded or per-offset matrices of an `OperatorSet` in device memory. A product takes the
/// entries outside the leading block of size `skipped`. Beyond `rank` they are zero.
struct Matrices {
  const double* stored;
  double scale;
  int modes;
  const OperatorImage* images;
  /// The sources' and then the targets', or null for a set without parity.
  const std::uint8_t* parity;
  bool folded;
  int rank;
  int skipped;

  [[nodiscard]] FARFOLD_HOST_DEVICE int count() const {
    return folded ? 8 * term_count : offset_count;
  }

  [[nodiscard]] FARFOLD_HOST_DEVICE double operator()(int matrix, int source, int target) const {
    const int outer = source > target ? source : target;
    if (outer < skipped || outer >= rank) return 0;
    const int source_odd = parity == nullptr ? 0 : parity[source];
    const int target_odd = parity == nullptr ? 0 : parity[modes + target];
    const auto at = [&](int offset) {
      if (offset < 0) return 0.0;
      const OperatorImage image = images[offset];
      const double value = stored[(std::int64_t{image.matrix} * modes + source) * modes + target];
      return sign_flips(image.mirror, source_odd ^ target_odd) ? -value : value;
    };
    if (!folded) return scale * at(matrix);
    const int own = matrix / term_count;
    const int neighbour = matrix % term_count + (matrix % term_count >= 13 ? 1 : 0);
    const auto along = [&](int axis, int digit, auto entry) {
      const double source_sign = sign_flips(axis, own ^ source_odd) != (digit == 0) ? -1 : 1;
      const double target_sign = sign_flips(axis, own ^ target_odd) ? -1 : 1;
      const double one = entry(1);
      return digit == 1 ? fold_step(false, source_sign, target_sign, entry(0), one, one)
                        : fold_step(true, source_sign, target_sign, entry(2), entry(3), one);
    };
    return scale * along(4, neighbour / 9, [&](int x) {
             return along(2, neighbour / 3 % 3, [&](int y) {
               return along(1, neighbour % 3, [&](int z) { return at(offset_index({x, y, z})); });
             });
           });
  }
};

/// A row is a block of [chunk][matrix][tile].
template <class T>
struct PackMatrices {
  static constexpr int lanes = block_weights;
  Matrices matrices;
  int tiles;
  double scale;
  Weights<T>* weights;
  /// `mode_of_column` within a chunk.
  int column_modes[chunk_size<T>];

  FARFOLD_HOST_DEVICE void operator()(std::int64_t row, int lane, int /*lanes*/) const {
    const auto tile = static_cast<int>(row % tiles);
    const auto matrix = static_cast<int>(row / tiles % matrices.count());
    const auto chunk = static_cast<int>(row / tiles / matrices.count());
    weights[row * block_weights + lane] = pack_lane<T>(lane, [&](int summed, int kept) {
      const int column = (tile * tile_columns + kept) % chunk_size<T>;
      return scale * matrices(matrix, chunk * chunk_size<T> + summed,
                              tile * tile_columns + kept - column + column_modes[column]);
    });
  }
};

/// The sizes of the entries to one target mode.
struct ColumnBound {
  double entry = 0;
  double sum = 0;
};

/// A row is [matrix][target mode].
struct BoundColumns {
  static constexpr int lanes = 32;
  Matrices matrices;
  ColumnBound* bounds;

  FARFOLD_HOST_DEVICE void operator()(std::int64_t row, int lane, int width) const {
    const auto matrix = static_cast<int>(row / matrices.rank);
    const auto target = static_cast<int>(row % matrices.rank);
    ColumnBound bound;
    for (int source = lane; source < matrices.rank; source += width) {
      const double size = std::fabs(matrices(matrix, source, target));
      bound = {std::fmax(bound.entry, size), bound.sum + size};
    }
    bound = {row_maximum(bound.entry), row_sum(bound.sum)};
    if (lane == 0) bounds[row] = bound;
  }
};

/// Copies blocks in the order of `blocks`. Halves go from [lane][word] to [word][lane], where a
/// word is two of them.
template <class T>
struct ArrangeStream {
  static constexpr int lanes = block_weights;
  const std::int64_t* blocks;
  const Weights<T>* from;
  Weights<T>* to;

  FARFOLD_HOST_DEVICE void operator()(std::int64_t row, int lane, int /*lanes*/) const {
    const Weights<T> own = from[blocks[row] * block_weights + lane];
    if constexpr (is_half<T>) {
      for (int i = 0; i < pack_size<T>; ++i) {
        const int place = (i / 2 * block_weights + lane) * 2 + i % 2;
        to[row * block_weights + place / pack_size<T>].values[place % pack_size<T>] = own.values[i];
      }
    } else {
      to[row * block_weights + lane] = own;
    }
  }
};

}  // namespace farfold::detail::gpu

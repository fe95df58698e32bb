#pragma once

// What the folded and the listed product share: gathering sources, and a warp's tile of sums.

#include <utility>

#include "core/arithmetic.hpp"
#include "cuda/exponents.cuh"
#include "cuda/launch.cuh"
#include "cuda/product.hpp"
#include "cuda/tiles.hpp"

namespace farfold::detail::gpu {

/// The factor that takes a source to its target's exponent. A source 2^15 times weaker than its
/// target's strongest counts as zero: it's far below the rounding of the tail.
FARFOLD_INLINE Half rescaling(int exponent_gap) {
  return __ushort_as_half(max(15 - exponent_gap, 0) << 10);
}

/// This lane's pack of row 0 of a chunk.
template <class T>
FARFOLD_INLINE const Pack<T>* first_pack(const Modes<T>& modes, int plane, int chunk) {
  return reinterpret_cast<const Pack<T>*>(modes.chunk(plane, chunk)) + lane_pack();
}

/// This lane's pack of a source, given row 0's.
template <class T>
FARFOLD_INLINE Pack<T> gather(const Product<T>& product, const Pack<T>* first, unsigned row) {
  const char* const pack =
      reinterpret_cast<const char*>(first) + std::uint64_t{row} * product.row_bytes;
  return load_constant(reinterpret_cast<const Pack<T>*>(pack));
}

/// `scales` has the `rescaling` of the upper row, then of the lower. Only halves need it.
template <class T>
FARFOLD_INLINE Rows<T> rescale(Rows<T> rows, const __half2& scales) {
  if constexpr (is_half<T>) {
    for (__half2& word : rows.upper.word) word = word * __low2half2(scales);
    for (__half2& word : rows.lower.word) word = word * __high2half2(scales);
  }
  return rows;
}

/// A warp's sums for one plane.
template <class T, class Tile>
struct WarpSums {
  Sums<T> sums[Tile::rows][Tile::columns];

  /// `weights` is this lane's share of the first tile.
  FARFOLD_INLINE void add(const Rows<T> (&rows)[Tile::rows], const Weights<T>* weights) {
#pragma unroll
    for (int c = 0; c < Tile::columns; ++c) {
      const Weights<T> column = load_constant(weights + c * warp_size);
#pragma unroll
      for (int r = 0; r < Tile::rows; ++r) multiply_add(sums[r][c], rows[r], column);
    }
  }

  /// This lane's pack of one of the warp's chunks, in the upper (0) or lower (1) half of a tile.
  FARFOLD_INLINE Pack<T> pack(int r, int half, int chunk, float scale) const {
    Pack<T> result;
#pragma unroll
    for (int i = 0; i < result.words; ++i) {
      if constexpr (is_half<T>) {
        const float* pair = sums[r][4 * chunk + i].value + 2 * half;
        result.word[i] = __floats2half2_rn(pair[0] * scale, pair[1] * scale);
      } else {
        result.word[i] = sums[r][chunk].value[2 * half + i];
      }
    }
    return result;
  }
};

/// The part of a product that a warp works on. Blocks that gather the same sources are consecutive,
/// so they find them in the L2 cache.
template <class T, class Tile>
struct Assignment {
  static constexpr int chunks = Tile::columns * tile_columns / chunk_size<T>;
  static constexpr int rows = Tile::rows * tile_rows;
  static constexpr int plane_groups = 8 / Tile::planes;

  int plane_group;
  int panel;
  int first_chunk;
  std::int32_t first_row;

  static std::int64_t blocks(const Modes<T>& targets, int warps = Tile::warps) {
    return std::int64_t{plane_groups} * ceil_div(targets.chunks, chunks) *
           ceil_div(targets.rows, rows * warps);
  }

  FARFOLD_INLINE explicit Assignment(const Modes<T>& targets) {
    const int panels = ceil_div(targets.chunks, chunks);
    plane_group = blockIdx.x % plane_groups;
    panel = blockIdx.x / plane_groups % panels;
    first_chunk = panel_start(panel, chunks, targets.chunks);
    first_row = (blockIdx.x / plane_groups / panels * (blockDim.x / warp_size) + warp_id()) * rows;
  }

  /// This lane's share of its first tile of one of `matrices` operators, for a chunk of sources.
  FARFOLD_INLINE const Weights<T>* weights(const Product<T>& product, int matrices, int chunk,
                                           int matrix) const {
    constexpr int chunk_stride = chunk_size<T> / tile_columns * warp_size;
    const int block = (chunk * matrices + matrix) * product.targets.chunks + first_chunk;
    return product.weights + std::int64_t{block} * chunk_stride + lane_id();
  }

  FARFOLD_INLINE void store(const Product<T>& product, int plane,
                            const WarpSums<T, Tile>& sums) const {
#pragma unroll
    for (int i = 0; i < 2 * Tile::rows; ++i) {
      const std::int32_t row = first_row + 8 * i + lane_row();
      if (row >= product.targets.rows) break;
#pragma unroll
      for (int c = 0; c < chunks; ++c) {
        if (first_chunk + c < panel * chunks) continue;
        auto* packs =
            reinterpret_cast<Pack<T>*>(product.targets.chunk(plane, first_chunk + c, row));
        packs[lane_pack()] = sums.pack(i / 2, i % 2, c, product.target_scale);
      }
    }
  }
};

}  // namespace farfold::detail::gpu

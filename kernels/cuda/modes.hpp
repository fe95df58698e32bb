#pragma once

// How compressed expansions and operators lie in device memory. Both follow the tensor cores'
// fragments, so that a warp loads its operands with one coalesced instruction each.

#include <cuda_fp16.h>

#include <cstdint>
#include <type_traits>

#include "farfold/cell.hpp"

namespace farfold::detail::gpu {

using Half = __half;

template <class T>
inline constexpr bool is_half = std::is_same_v<T, Half>;

/// One matrix instruction multiplies 16 rows by a tile of 8 columns, summing over one chunk of
/// modes. The four lanes that share a row each hold a pack of that chunk.
inline constexpr int tile_rows = 16;
inline constexpr int tile_columns = 8;
template <class T>
inline constexpr int pack_size = is_half<T> ? 8 : 2;
template <class T>
inline constexpr int chunk_size = 4 * pack_size<T>;

/// Lane 4 c + t's share of a chunk-by-tile block of a matrix: pack t of column c. A float pack
/// holds its two values rounded to TF32, and then what that rounding left over.
template <class T>
struct alignas(16) Weights {
  T values[16 / sizeof(T)];
};

/// Compressed expansions as [plane][chunk][row][mode]. A row is a family; a plane is one of its
/// octants or, when folding, one of its classes.
template <class T>
struct Modes {
  T* values;
  int chunks;
  std::int32_t rows;

  [[nodiscard]] FARFOLD_HOST_DEVICE int count() const { return chunks * chunk_size<T>; }

  [[nodiscard]] FARFOLD_HOST_DEVICE T* chunk(int plane, int index, std::int32_t row = 0) const {
    return values + (std::int64_t{plane * chunks + index} * rows + row) * chunk_size<T>;
  }

  [[nodiscard]] FARFOLD_HOST_DEVICE std::int64_t plane_stride() const {
    return std::int64_t{count()} * rows;
  }

  /// A mode in plane 0.
  [[nodiscard]] FARFOLD_HOST_DEVICE T* find(std::int32_t row, unsigned mode) const {
    return chunk(0, static_cast<int>(mode / chunk_size<T>), row) + mode % chunk_size<T>;
  }
};

/// Expansions in two precisions: the leading modes as `Real`, and all modes as `Half`. Either part
/// may be empty.
template <class Real>
struct SplitModes {
  Modes<Real> lead;
  Modes<Half> tail;
  /// [plane][row]: the power of two that multiplies `tail`. Folded families use plane 0 alone.
  std::int16_t* exponents;
};

}  // namespace farfold::detail::gpu

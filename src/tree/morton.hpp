#pragma once

// Morton keys of three 63-bit coordinates, in three words. Word 0 is the least significant.

#include <cstdint>

#include "farfold/cell.hpp"

namespace farfold::detail {

inline constexpr int key_words = 3;
inline constexpr int levels_per_word = 21;

/// Moves bit i to bit 3i, for i < 21, and drops the rest.
FARFOLD_HOST_DEVICE constexpr std::uint64_t spread_bits(std::uint64_t v) {
  v &= 0x1fffff;
  v = (v | v << 32) & 0x001f00000000ffff;
  v = (v | v << 16) & 0x001f0000ff0000ff;
  v = (v | v << 8) & 0x100f00f00f00f00f;
  v = (v | v << 4) & 0x10c30c30c30c30c3;
  return (v | v << 2) & 0x1249249249249249;
}

/// The inverse, which drops the other bits.
FARFOLD_HOST_DEVICE constexpr std::int64_t gather_bits(std::uint64_t v) {
  v &= 0x1249249249249249;
  v = (v | v >> 2) & 0x10c30c30c30c30c3;
  v = (v | v >> 4) & 0x100f00f00f00f00f;
  v = (v | v >> 8) & 0x001f0000ff0000ff;
  v = (v | v >> 16) & 0x001f00000000ffff;
  return static_cast<std::int64_t>((v | v >> 32) & 0x1fffff);
}

FARFOLD_HOST_DEVICE constexpr std::uint64_t morton_word(std::int64_t x, std::int64_t y,
                                                        std::int64_t z, int word) {
  const int shift = levels_per_word * word;
  return spread_bits(x >> shift) << 2 | spread_bits(y >> shift) << 1 | spread_bits(z >> shift);
}

/// A word of the key that orders cells by level, then along the curve: a 1 above the coordinates'
/// bits makes deeper cells larger. Words past `level / levels_per_word` are 0.
FARFOLD_HOST_DEVICE constexpr std::uint64_t cell_key(const Cell& cell, int word) {
  return morton_word(cell.x, cell.y, cell.z | std::int64_t{1} << cell.level, word);
}

/// Whether the key of `a` is less than that of `b`. Defined for any values.
FARFOLD_HOST_DEVICE constexpr bool precedes(const Cell& a, const Cell& b) {
  if (a.level != b.level) return a.level < b.level;
  // The axis with the highest differing bit decides, and of several the first.
  const auto dx = static_cast<std::uint64_t>(a.x ^ b.x);
  const auto dy = static_cast<std::uint64_t>(a.y ^ b.y);
  const auto dz = static_cast<std::uint64_t>(a.z ^ b.z);
  if (((dy | dz) & ~dx) <= dx) return a.x < b.x;
  return (dz & ~dy) <= dy ? a.y < b.y : a.z < b.z;
}

}  // namespace farfold::detail

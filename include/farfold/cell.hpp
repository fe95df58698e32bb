#pragma once

#if __cplusplus <= 201703L
#error "farfold needs C++20: compile with -std=c++20"
// Compilers go on after #error, but not after a missing header.
#include <stopping_without_cxx20>
#endif

#include <cstdint>

#ifdef __CUDACC__
#define FARFOLD_HOST_DEVICE __host__ __device__
#else
#define FARFOLD_HOST_DEVICE
#endif

namespace farfold {

inline constexpr int max_level = 62;
/// The cells that a target's parent and its 26 neighbours can hold.
inline constexpr int slot_count = 216;
/// The offsets at which M2L acts: [-3, 3]^3 without [-1, 1]^3.
inline constexpr int offset_count = 316;

/// An octree cell of width `root_width / 2^level`, with 0 <= x, y, z < 2^level.
struct Cell {
  std::int64_t level, x, y, z;

  bool operator==(const Cell&) const = default;
};

/// Source cell minus target cell, in cell widths.
struct Offset {
  int x, y, z;

  bool operator==(const Offset&) const = default;
};

/// A cell's place among its siblings.
FARFOLD_HOST_DEVICE constexpr int octant(const Cell& cell) {
  return static_cast<int>(4 * (cell.x & 1) + 2 * (cell.y & 1) + (cell.z & 1));
}

/// The offset from a target in `octant` to its slot 36a + 6b + c, which holds the cell at
/// 2 * parent - 2 + (a, b, c).
FARFOLD_HOST_DEVICE constexpr Offset slot_offset(int octant, int slot) {
  return {slot / 36 - 2 - (octant >> 2), slot / 6 % 6 - 2 - (octant >> 1 & 1),
          slot % 6 - 2 - (octant & 1)};
}

namespace detail {
/// How many of -1, 0 and 1 are less than `v`.
FARFOLD_HOST_DEVICE constexpr int near_below(int v) { return v < -1 ? 0 : v > 2 ? 3 : v + 1; }
FARFOLD_HOST_DEVICE constexpr bool within(int v, int reach) { return -reach <= v && v <= reach; }
}  // namespace detail

/// The rank of `d` among the 316 offsets in lexicographic order, or -1 if it is not one of them.
FARFOLD_HOST_DEVICE constexpr int offset_index(const Offset& d) {
  using detail::near_below, detail::within;
  if (!within(d.x, 3) || !within(d.y, 3) || !within(d.z, 3)) return -1;
  int skipped = 9 * near_below(d.x);
  if (within(d.x, 1)) {
    skipped += 3 * near_below(d.y);
    if (within(d.y, 1)) {
      if (within(d.z, 1)) return -1;
      skipped += near_below(d.z);
    }
  }
  return 49 * (d.x + 3) + 7 * (d.y + 3) + d.z + 3 - skipped;
}

/// The inverse of `offset_index`, for 0 <= index < 316.
FARFOLD_HOST_DEVICE constexpr Offset offset_at(int index) {
  // The 27 skipped offsets form 9 runs of 3. These are the indices that follow each run.
  int place = index;
  for (int run = 0; run < 9; ++run) {
    if (index >= 114 + 40 * (run / 3) + 4 * (run % 3)) place += 3;
  }
  return {place / 49 - 3, place / 7 % 7 - 3, place % 7 - 3};
}

}  // namespace farfold

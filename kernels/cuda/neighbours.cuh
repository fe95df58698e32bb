#pragma once

// The neighbours of a warp's families, kept in shared memory for the folded product.

#include "cuda/product.cuh"
#include "folding.hpp"

namespace farfold::detail::gpu {

inline constexpr int neighbour_count = 27;
inline constexpr int own_index = neighbour_index(0, 0);

/// The sources of a warp's families, so arranged that a lane reads both of a tile's rows at once.
/// The reads are volatile, or the compiler would keep all 26 neighbours in registers.
template <class T, class Tile>
struct Neighbours {
  alignas(8) std::int32_t rows[neighbour_count][Tile::rows][8][2];
  alignas(4) Half scales[is_half<T> ? neighbour_count : 1][Tile::rows][8][2];

  FARFOLD_INLINE uint2 read_rows(int neighbour, int tile) const {
    uint2 pair;
    asm volatile("ld.shared.v2.u32 {%0, %1}, [%2];"
                 : "=r"(pair.x), "=r"(pair.y)
                 : "r"(shared_address(rows[neighbour][tile][lane_row()])));
    return pair;
  }

  FARFOLD_INLINE __half2 read_scales(int neighbour, int tile) const {
    unsigned pair = 0;
    if constexpr (is_half<T>) {
      asm volatile("ld.shared.u32 %0, [%1];"
                   : "=r"(pair)
                   : "r"(shared_address(scales[neighbour][tile][lane_row()])));
    }
    return bits_as<__half2>(pair);
  }
};

/// Fills a warp's `neighbours`. The four lanes of a row share the work, and rows past the last
/// repeat it. Afterwards the sources are ready, and a product in halves may start beside this one.
template <class T, class Tile>
FARFOLD_INLINE void link_neighbours(const Product<T>& product, const Assignment<T, Tile>& work,
                                    Neighbours<T, Tile>& neighbours) {
  constexpr int count = ceil_div(neighbour_count, 4);
  constexpr int places = 2 * Tile::rows;
  const auto row_at = [&](int place) { return work.first_row + 8 * place + lane_row(); };
  std::int32_t sources[places][count];
#pragma unroll
  for (int place = 0; place < places; ++place) {
    const std::int32_t row = min(row_at(place), product.targets.rows - 1);
    const std::int32_t* families =
        product.lists.neighbours + (std::int64_t{product.first_target} + row) * neighbour_count;
#pragma unroll
    for (int i = 0; i < count; ++i) {
      const int n = 4 * i + lane_pack();
      std::int32_t family = __ldg(families + (i + 1 < count ? n : min(n, neighbour_count - 1)));
      if (i == own_index / 4 && n == own_index) family = -1;
      sources[place][i] = family < 0 ? product.sources.rows - 1 : family - product.first_source;
    }
  }
  if (product.overlap == Overlap::start) await_earlier_kernel();
  if (!is_half<T>) admit_next_kernel();

  int exponents[places][count] = {};
#pragma unroll
  for (int place = 0; place < places && is_half<T>; ++place) {
    for (int i = 0; i < count; ++i)
      exponents[place][i] = product.source_exponents[sources[place][i]];
  }
#pragma unroll
  for (int place = 0; place < places; ++place) {
    int largest = no_exponent;
    if constexpr (is_half<T>) {
      for (const int exponent : exponents[place]) largest = max(largest, exponent);
      largest = largest_among<4>(largest);
      const bool owns = work.plane_group == 0 && work.panel == 0 && lane_pack() == 0;
      if (owns && row_at(place) < product.targets.rows)
        product.target_exponents[row_at(place)] = largest;
    }
#pragma unroll
    for (int i = 0; i < count; ++i) {
      const int n = 4 * i + lane_pack();
      if (n >= neighbour_count) break;
      neighbours.rows[n][place / 2][lane_row()][place % 2] = sources[place][i];
      if constexpr (is_half<T>) {
        neighbours.scales[n][place / 2][lane_row()][place % 2] =
            rescaling(largest - exponents[place][i]);
      }
    }
  }
  __syncwarp();
  asm volatile("" ::: "memory");  // the reads of `Neighbours` come after this
}

}  // namespace farfold::detail::gpu

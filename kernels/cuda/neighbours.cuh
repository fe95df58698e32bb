#pragma once

// The neighbours of a warp's families, kept in shared memory for the folded product.

#include "cuda/product.cuh"
#include "folding.hpp"

namespace farfold::detail::gpu {

inline constexpr int neighbour_count = 27;
inline constexpr int own_index = neighbour_index(0, 0);

/// A warp's links, so arranged that a lane reads all of its rows' at once.
template <class Tile>
struct Neighbours {
  struct alignas(8 * Tile::rows) Share {
    Link link[2 * Tile::rows];
  };

  Share shares[neighbour_count][8];

  /// Volatile, or the compiler would keep all 26 shares in registers.
  FARFOLD_INLINE Share read(int neighbour) const {
    const unsigned address = shared_address(&shares[neighbour][lane_row()]);
    if constexpr (Tile::rows == 1) {
      uint2 bits;
      asm volatile("ld.shared.v2.u32 {%0, %1}, [%2];" : "=r"(bits.x), "=r"(bits.y) : "r"(address));
      return bits_as<Share>(bits);
    } else {
      uint4 bits;
      asm volatile("ld.shared.v4.u32 {%0, %1, %2, %3}, [%4];"
                   : "=r"(bits.x), "=r"(bits.y), "=r"(bits.z), "=r"(bits.w)
                   : "r"(address));
      return bits_as<Share>(bits);
    }
  }
};

/// Links one of this lane's rows to its neighbours. The four lanes of a row share the work.
template <class T, class Tile>
FARFOLD_INLINE void link_row(const Product<T>& product, std::int32_t row, int place,
                             bool owns_exponent, Neighbours<Tile>& neighbours) {
  constexpr int count = ceil_div(neighbour_count, 4);
  const std::int32_t* families =
      product.lists.neighbours + (std::int64_t{product.first_target} + row) * neighbour_count;
  const bool exists = row < product.targets.rows;
  std::int32_t sources[count];
  int exponents[count] = {};
  int largest = 0;
#pragma unroll
  for (int i = 0; i < count; ++i) {
    const int n = 4 * i + lane_pack();
    const std::int32_t family = exists && n < neighbour_count && n != own_index ? families[n] : -1;
    sources[i] = family < 0 ? product.sources.rows - 1 : family - product.first_source;
  }
  if constexpr (is_half<T>) {
    largest = no_exponent;
#pragma unroll
    for (int i = 0; i < count; ++i) {
      exponents[i] = product.source_exponents[sources[i]];
      largest = max(largest, exponents[i]);
    }
    largest = largest_among<4>(largest);
    if (owns_exponent && exists && lane_pack() == 0) product.target_exponents[row] = largest;
  }
#pragma unroll
  for (int i = 0; i < count; ++i) {
    const int n = 4 * i + lane_pack();
    if (n >= neighbour_count) break;
    neighbours.shares[n][lane_row()].link[place] = Link(sources[i], largest - exponents[i]);
  }
}

template <class T, class Tile>
FARFOLD_INLINE void link_neighbours(const Product<T>& product, const Assignment<T, Tile>& work,
                                    Neighbours<Tile>& neighbours) {
  const bool owns_exponents = work.plane_group == 0 && work.panel == 0;
#pragma unroll
  for (int place = 0; place < 2 * Tile::rows; ++place) {
    link_row(product, work.first_row + 8 * place + lane_row(), place, owns_exponents, neighbours);
  }
  __syncwarp();
  asm volatile("" ::: "memory");  // `Neighbours::read` comes after this
}

}  // namespace farfold::detail::gpu

#pragma once

// What compression and expansion share: a block's cells, staged in shared memory.

#include "cuda/basis.hpp"
#include "cuda/fragments.cuh"
#include "cuda/launch.cuh"
#include "folding.hpp"

namespace farfold::detail::gpu {

/// As `warp_id`, but the compiler knows that all lanes agree.
FARFOLD_INLINE int uniform_warp_id() { return __shfl_sync(whole_warp, warp_id(), 0); }

template <class T>
FARFOLD_INLINE T* from_lane(T* pointer, int lane) {
  return bits_as<T*>(__shfl_sync(whole_warp, bits_as<unsigned long long>(pointer), lane));
}

/// Has the L2 cache fetch the expansions of a later block, which starts at `row`.
template <class Tile, class T>
FARFOLD_INLINE void prefetch_cells(Expansions<T> expansions, const std::int32_t* cells,
                                   std::int32_t rows, std::int32_t row) {
#if __CUDA_ARCH__ >= 900
  constexpr int warp_cells = Tile::cells / Tile::warps;  // a warp's requests go one by one
  const int box = warp_id() * warp_cells + lane_id();
  if (lane_id() >= warp_cells || row + box / 8 >= rows) return;
  const auto first = reinterpret_cast<std::uint64_t>(expansions[__ldg(cells + 8 * row + box)]);
  if (first == 0) return;
  const std::uint64_t begin = first / 16 * 16;
  const unsigned bytes = round_up(first + expansions.length * sizeof(T), 16) - begin;
  asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(begin), "r"(bytes));
#endif
}

/// Every block reads the same weights, so they are the last to leave the L1 cache.
template <class Real>
FARFOLD_INLINE Weights<Real> load_weights(const Weights<Real>* address) {
  uint4 bits;
  asm("ld.global.nc.L1::evict_last.v4.u32 {%0, %1, %2, %3}, [%4];"
      : "=r"(bits.x), "=r"(bits.y), "=r"(bits.z), "=r"(bits.w)
      : "l"(address));
  return bits_as<Weights<Real>>(bits);
}

template <class Real>
FARFOLD_INLINE int component_class(const BasisPanel<Real>& panel, int slice) {
  return panel.component_slices == panel.slices
             ? panel.component_classes[0]
             : panel.component_classes[slice / panel.component_slices];
}

/// One slice of a block's cells in shared memory.
template <class Real, class Tile>
struct StagedSlice {
  static constexpr int stride = slice_stride<Tile>;

  Real* values;

  FARFOLD_INLINE Real& operator()(int cell, int column) const {
    return values[cell * stride + column];
  }

  /// This lane's share of the 16 x 8 block at a tile of rows and a column.
  FARFOLD_INLINE Pack<Real>* share(int row_tile, int column) const {
    return reinterpret_cast<Pack<Real>*>(
        &(*this)(row_tile * tile_rows + lane_row(), column + 2 * lane_pack()));
  }

  FARFOLD_INLINE Rows<Real> load(int row_tile, int column) const {
    const Pack<Real>* upper = share(row_tile, column);
    return {upper[0], upper[4 * stride]};
  }

  FARFOLD_INLINE void store(int row_tile, int column, const Sums<Real>& sums) const {
    Pack<Real>* upper = share(row_tile, column);
    upper[0] = {sums.value[0], sums.value[1]};
    upper[4 * stride] = {sums.value[2], sums.value[3]};
  }
};

template <class Real>
struct alignas(16) Siblings {
  Real value[8];
};

/// The modes of a block's cells in shared memory, as their mirror images in the first octant have
/// them. A lane's rows are all of one octant, so that takes one `sign` for each class.
template <class Real, class Tile>
struct StagedModes {
  static constexpr int stride = mode_stride<Real, Tile>;

  Real* values;

  FARFOLD_INLINE static Real sign(int parity) { return __popc(lane_row() & parity) % 2 ? -1 : 1; }

  FARFOLD_INLINE Siblings<Real>& operator()(int family, int column) const {
    return *reinterpret_cast<Siblings<Real>*>(values + column * stride + 8 * family);
  }

  FARFOLD_INLINE Real* share(int row_tile, int tile) const {
    return values + (tile * tile_columns + 2 * lane_pack()) * stride + row_tile * tile_rows +
           lane_row();
  }

  FARFOLD_INLINE Rows<Real> load(int row_tile, int tile, Real sign) const {
    const Real* const at = share(row_tile, tile);
    return {{sign * at[0], sign * at[stride]}, {sign * at[8], sign * at[stride + 8]}};
  }

  FARFOLD_INLINE void store(int row_tile, int tile, Real sign, const Sums<Real>& sums) const {
    Real* const at = share(row_tile, tile);
    for (int i = 0; i < 4; ++i) at[i % 2 * stride + i / 2 * 8] = sign * sums.value[i];
  }
};

/// How a block's threads share its families' modes: each takes pairs of modes of one family, and a
/// warp takes consecutive pairs.
template <class Tile>
struct ModeShare {
  static constexpr int threads = Tile::threads / (Tile::cells / 8);
  static constexpr int step = 2 * threads;

  FARFOLD_INLINE static int family() { return threadIdx.x / threads; }
  FARFOLD_INLINE static int first() { return threadIdx.x % threads * 2; }
};

struct alignas(8) PairColumns {
  std::int32_t of[2];
};

template <class Real>
FARFOLD_INLINE PairColumns pair_columns(const BasisPanel<Real>& panel, int index) {
  return load_constant(reinterpret_cast<const PairColumns*>(panel.columns + index));
}

}  // namespace farfold::detail::gpu

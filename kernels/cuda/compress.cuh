#pragma once

// Nodal values to modes. See cuda/basis.hpp.

#include "core/arithmetic.hpp"
#include "cuda/exponents.cuh"
#include "cuda/stage.cuh"

namespace farfold::detail::gpu {

/// Starts to copy a value into shared memory, or a zero if it's not `present`.
template <class Real>
FARFOLD_INLINE void start_copy(Real* to, const Real* from, bool present) {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.ca.shared.global [%0], [%1], %2, %3;"
               :
               : "r"(shared_address(to)), "l"(from), "n"(sizeof(Real)),
                 "r"(present ? static_cast<int>(sizeof(Real)) : 0));
#else
  *to = present ? __ldg(from) : 0;
#endif
}

FARFOLD_INLINE void finish_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_all;" ::: "memory");
#endif
  __syncthreads();
}

template <class Tile, class Real>
FARFOLD_INLINE void stage_slice(const BasisPanel<Real>& panel, int index,
                                const Real* const* multipoles, const Staged<Real>& slice) {
  using Share = SliceShare<Tile>;
  const auto [node, place] = Share::place(panel.node_places, index);
#pragma unroll
  for (int i = 0; i < Share::cells; ++i) {
    const Real* const multipole = multipoles[Share::cell(i)];
    const bool present = multipole != nullptr && node >= 0;
    start_copy(&slice(Share::cell(i), place), multipole + static_cast<unsigned>(max(node, 0)),
               present);
  }
  finish_copies();
}

/// Raises a cell's exponent above the images of one position. A warp calls it together.
template <class Tile, class Real>
FARFOLD_INLINE void raise_exponent(int& exponent, const Real (&images)[image_count]) {
  int largest = no_exponent;
  if constexpr (sizeof(Real) == 4) {
    Real magnitude = 0;
    for (const Real value : images) magnitude = fmax(magnitude, fabs(value));
    largest = exponent_above(magnitude);
  } else {
    for (const Real value : images) largest = max(largest, exponent_above(value));
  }
  largest = largest_among<Tile::width>(largest);
  if (threadIdx.x % Tile::width == 0) exponent = max(exponent, largest);
}

template <class Real>
FARFOLD_INLINE int class_of(const BasisPanel<Real>& panel, int mode_tile) {
  int parity_class = 0;
  for (int c = 1; c < image_count; ++c) parity_class += mode_tile >= panel.class_begin[c];
  return parity_class;
}

/// Adds a staged slice's share to one tile of modes.
template <class Tile, class Real>
FARFOLD_INLINE void project_slice(const BasisPanel<Real>& panel, int index, int mode_tile,
                                  const Staged<Real>& slice,
                                  Sums<Real> (&sums)[Tile::cells / tile_rows]) {
  constexpr int steps = Tile::width / chunk_size<Real>;
  const int images = panel.folded ? 1 : image_count;
  const int first_image =
      panel.folded ? class_of(panel, mode_tile) ^ component_class(panel, index) : 0;
  const Weights<Real>* weights =
      panel.weights + (index * panel.tiles + mode_tile) * images * steps * warp_size + lane_id();
#pragma unroll 1
  for (int image = 0; image < images; ++image) {
#pragma unroll
    for (int step = 0; step < steps; ++step) {
      const auto basis = load_constant(weights + (image * steps + step) * warp_size);
      const int column = (first_image + image) * padded(Tile::width) + step * chunk_size<Real>;
#pragma unroll
      for (int r = 0; r < Tile::cells / tile_rows; ++r) {
        multiply_add(sums[r], slice.load(r, column), basis);
      }
    }
  }
}

/// Turns each cell's exponent into the one that its tail gets, which folded siblings share.
template <class Real>
FARFOLD_INLINE void settle_exponent(const BasisPanel<Real>& panel, const Compression<Real>& job,
                                    std::int32_t row, int& exponent) {
  const int octant = threadIdx.x % 8;
  const int largest = largest_among<8>(exponent);
  exponent = clamp_exponent<Real>((panel.folded ? largest : exponent) + job.headroom);
  if (row < job.modes.tail.rows && (octant == 0 || !panel.folded)) {
    job.modes.exponents[std::int64_t{octant} * job.modes.tail.rows + row] = exponent;
  }
}

/// Writes one mode of one family, through the sibling transform when folding.
template <class Real>
FARFOLD_INLINE void write_mode(const BasisPanel<Real>& panel, const SplitModes<Real>& out,
                               const Staged<Real>& modes, const int* exponents, int family,
                               std::int32_t row, int index) {
  const auto [column, parity] = panel.mode_places[index];
  const int mode = panel.first_mode + index;
  Real values[8];
  for (int octant = 0; octant < 8; ++octant) values[octant] = modes(8 * family + octant, column);
  if (panel.folded) {
    apply_parity(values, parity);
    hadamard(values);
  }
  if (mode < out.lead.count()) {
    Real* lead = out.lead.find(row, mode);
    for (int i = 0; i < 8; ++i, lead += out.lead.plane_stride()) *lead = values[i];
  }
  if (out.tail.chunks == 0) return;
  Half* tail = out.tail.find(row, mode);
  for (int i = 0; i < 8; ++i, tail += out.tail.plane_stride()) {
    const Real scaled = values[i] * power_of_two<Real>(-exponents[8 * family + i]);
    *tail = __float2half(static_cast<float>(scaled));
  }
}

template <class Real, class Tile>
__global__ void __launch_bounds__(basis_threads, Tile::blocks)
    compress_kernel(const __grid_constant__ BasisPanel<Real> panel,
                    const __grid_constant__ Compression<Real> job) {
  static_assert(image_count * Tile::tiles * tile_columns <= cell_stride(Tile::width));
  constexpr int boxes = round_up(Tile::cells, warp_size);  // whole warps settle the exponents
  constexpr int row_tiles = Tile::cells / tile_rows;
  __shared__ alignas(16) const Real* multipoles[Tile::cells];
  __shared__ alignas(16) int exponents[boxes];
  const Staged<Real> staged = {dynamic_shared<Real>(), cell_stride(Tile::width)};
  const std::int32_t rows = job.modes.lead.rows;
  const std::int32_t first_row = blockIdx.x * (Tile::cells / 8);
  const bool has_tail = job.modes.tail.chunks != 0;

  const int box = threadIdx.x;
  const std::int32_t box_row = box < Tile::cells ? first_row + box / 8 : rows;
  if (box < Tile::cells) {
    multipoles[box] = job.multipoles[box_row < rows - 1 ? job.cells[8 * first_row + box] : -1];
  }
  if (box < boxes) exponents[box] = no_exponent;

  Sums<Real> sums[Tile::tiles][row_tiles] = {};
  for (int slice = 0; slice < panel.slices; ++slice) {
    __syncthreads();
    stage_slice<Tile>(panel, slice, multipoles, staged);
    mirror_images<Tile>(staged, panel.folded, [&](int cell, const Real(&images)[image_count]) {
      if (has_tail) raise_exponent<Tile>(exponents[cell], images);
    });
    __syncthreads();
#pragma unroll
    for (int t = 0; t < Tile::tiles; ++t) {
      const int mode_tile = t * image_count + warp_id();
      if (mode_tile < panel.tiles) project_slice<Tile>(panel, slice, mode_tile, staged, sums[t]);
    }
  }
  if (has_tail && box < boxes) {
    settle_exponent(panel, job, box_row, exponents[box]);
  }

  __syncthreads();
#pragma unroll
  for (int t = 0; t < Tile::tiles; ++t) {
    const int mode_tile = t * image_count + warp_id();
    if (mode_tile >= panel.tiles) break;
    for (int r = 0; r < row_tiles; ++r) staged.store(r, mode_tile * tile_columns, sums[t][r]);
  }
  __syncthreads();
  for_each_family_and<Tile>(panel.modes, [&](int family, int index) {
    const std::int32_t row = first_row + family;
    if (row < rows) write_mode(panel, job.modes, staged, exponents, family, row, index);
  });
}

}  // namespace farfold::detail::gpu

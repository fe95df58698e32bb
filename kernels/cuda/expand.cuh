#pragma once

// Modes to nodal values. See cuda/basis.hpp.

#include "core/arithmetic.hpp"
#include "cuda/exponents.cuh"
#include "cuda/stage.cuh"

namespace farfold::detail::gpu {

/// A factor in two parts, since it may lie outside Real's range while its products don't.
template <class Real>
struct WideFactor {
  Real first, second;

  FARFOLD_INLINE explicit WideFactor(double factor) {
    const int half = clamp_exponent<Real>(exponent_above(factor) / 2);
    first = power_of_two<Real>(half);
    second = static_cast<Real>(factor * power_of_two<double>(-half));
  }

  FARFOLD_INLINE Real operator*(Real value) const { return value * first * second; }
};

/// Reads one mode of one family's 8 cells, undoing the sibling transform when folding.
template <class Real>
FARFOLD_INLINE void read_mode(const BasisPanel<Real>& panel, const Expansion<Real>& job,
                              std::int32_t row, int mode, int parity, Real (&values)[8]) {
  const SplitModes<Real>& in = job.modes;
  if (mode < in.lead.count()) {
    const Real* lead = in.lead.find(row, mode);
    for (int i = 0; i < 8; ++i, lead += in.lead.plane_stride()) values[i] = __ldg(lead);
  }
  if (in.tail.chunks != 0) {
    const Half* tail = in.tail.find(row, mode);
    const std::int16_t* exponent = in.exponents + row;
    for (int i = 0; i < 8; ++i, tail += in.tail.plane_stride()) {
      const Real value = __half2float(__ldg(tail)) * job.tail_scale;
      values[i] += value * power_of_two<Real>(__ldg(exponent));
      if (!panel.folded) exponent += in.tail.rows;
    }
  }
  if (panel.folded) {
    hadamard(values);
    apply_parity(values, parity);
  }
}

template <class Tile, class Real>
FARFOLD_INLINE void stage_modes(const BasisPanel<Real>& panel, const Expansion<Real>& job,
                                std::int32_t first_row, const Staged<Real>& modes) {
  for_each_family_and<Tile>(panel.tiles * tile_columns, [&](int family, int index) {
    const std::int32_t row = first_row + family;
    const auto [column, parity] = panel.mode_places[index];
    Real values[8] = {};
    if (row < job.modes.lead.rows && index < panel.modes) {
      const WideFactor<Real> factor(job.factors[job.levels[row]] * job.scale);
      read_mode(panel, job, row, panel.first_mode + index, parity, values);
      for (Real& value : values) value = factor * value;
    }
    for (int octant = 0; octant < 8; ++octant) modes(8 * family + octant, column) = values[octant];
  });
}

/// This warp's image of one slice, from the staged modes.
template <class Tile, class Real>
FARFOLD_INLINE void evaluate_image(const BasisPanel<Real>& panel, int index,
                                   const Staged<Real>& modes, const Staged<Real>& slice) {
  constexpr int row_tiles = Tile::cells / tile_rows;
  constexpr int steps = Tile::width / tile_columns;
  const int image = warp_id();
  const int images = panel.folded ? 1 : image_count;
  const int own = panel.folded ? image ^ component_class(panel, index) : 0;
  const int first = panel.folded ? panel.class_begin[own] : 0;
  const int last = panel.folded ? panel.class_begin[own + 1] : panel.tiles;

  Sums<Real> sums[row_tiles][steps] = {};
#pragma unroll 1
  for (int mode_tile = first; mode_tile < last; ++mode_tile) {
    const int block = (index * panel.tiles + mode_tile) * images + (panel.folded ? 0 : image);
    const Weights<Real>* weights = panel.weights + block * steps * warp_size + lane_id();
#pragma unroll
    for (int r = 0; r < row_tiles; ++r) {
      const Rows<Real> rows = modes.load(r, mode_tile * tile_columns);
#pragma unroll
      for (int step = 0; step < steps; ++step) {
        multiply_add(sums[r][step], rows, load_constant(weights + step * warp_size));
      }
    }
  }
  for (int r = 0; r < row_tiles; ++r) {
    for (int step = 0; step < steps; ++step) {
      slice.store(r, image * padded(Tile::width) + step * tile_columns, sums[r][step]);
    }
  }
}

/// Asks for the locals that `update_locals` will read, so that they arrive meanwhile.
template <class Tile, class Real>
FARFOLD_INLINE void prefetch_locals(const BasisPanel<Real>& panel, int index, Real* const* locals) {
  using Share = SliceShare<Tile>;
  // One request for each 32-byte sector of each cell.
  constexpr int sector = 32 / sizeof(Real);
  constexpr int requests = Tile::cells * Share::places / sector;
#pragma unroll
  for (int i = threadIdx.x; i < requests; i += basis_threads) {
    const Real* const local = locals[i * sector / Share::places];
    const int node = panel.node_places[index * Share::places + i * sector % Share::places].node;
    if (local == nullptr || node < 0) continue;
    asm volatile("prefetch.global.L2 [%0];" ::"l"(local + node));
  }
}

template <class Tile, class Real>
FARFOLD_INLINE void update_locals(const BasisPanel<Real>& panel, int index,
                                  const Staged<Real>& slice, Real* const* locals, bool overwrite) {
  using Share = SliceShare<Tile>;
  // All loads of a batch come before its stores, or each would wait for the store before it.
  constexpr int batch = Share::cells < 8 ? Share::cells : 8;
  const auto [node, place] = Share::place(panel.node_places, index);
  if (node < 0) return;
#pragma unroll 1
  for (int first = 0; first < Share::cells; first += batch) {
    Real* nodes[batch];
    Real sums[batch];
#pragma unroll
    for (int i = 0; i < batch; ++i) {
      Real* const local = locals[Share::cell(first + i)];
      nodes[i] = local == nullptr ? nullptr : local + node;
      sums[i] = slice(Share::cell(first + i), place);
      if (local != nullptr && !overwrite) sums[i] += __ldca(nodes[i]);
    }
#pragma unroll
    for (int i = 0; i < batch; ++i) {
      if (nodes[i] != nullptr) __stwb(nodes[i], sums[i]);
    }
  }
}

template <class Real, class Tile>
__global__ void __launch_bounds__(basis_threads, Tile::blocks)
    expand_kernel(const __grid_constant__ BasisPanel<Real> panel,
                  const __grid_constant__ Expansion<Real> job) {
  __shared__ alignas(16) Real* locals[Tile::cells];
  const Staged<Real> slice = {dynamic_shared<Real>(), cell_stride(Tile::width)};
  const Staged<Real> modes = {&slice(Tile::cells, 0), padded(panel.tiles * tile_columns)};
  const std::int32_t first_row = blockIdx.x * (Tile::cells / 8);

  if (const int box = threadIdx.x; box < Tile::cells) {
    const bool exists = first_row + box / 8 < job.modes.lead.rows;
    locals[box] = job.locals[exists ? job.cells[8 * first_row + box] : -1];
  }
  stage_modes<Tile>(panel, job, first_row, modes);
  for (int index = 0; index < panel.slices; ++index) {
    __syncthreads();
    if (!job.overwrite) prefetch_locals<Tile>(panel, index, locals);
    evaluate_image<Tile>(panel, index, modes, slice);
    __syncthreads();
    if (panel.folded) {
      mirror_images<Tile>(slice, true, [](int, const Real(&)[image_count]) {});
      __syncthreads();
    }
    update_locals<Tile>(panel, index, slice, locals, job.overwrite);
  }
}

}  // namespace farfold::detail::gpu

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
    const int half = clamp_exponent<Real>(exponent_of_bits<double>(magnitude_bits(factor)) / 2);
    first = power_of_two<Real>(half);
    second = static_cast<Real>(factor * power_of_two<double>(-half));
  }

  FARFOLD_INLINE Real operator*(Real value) const { return value * first * second; }
};

/// Reads a pair of modes of a family's 8 planes.
template <class Tile, class Real>
FARFOLD_INLINE void read_pair(const Expansion<Real>& job, std::int32_t row, int mode,
                              Real (&values)[2][8]) {
  const SplitModes<Real>& in = job.modes;
  Pack<Real> leads[8] = {};
  __half2 tails[8] = {};
  int exponents[8] = {};
  if (mode < in.lead.count()) {
    const Real* lead = in.lead.find(row, mode);
    for (int i = 0; i < 8; ++i, lead += in.lead.plane_stride()) {
      leads[i] = load_constant(reinterpret_cast<const Pack<Real>*>(lead));
    }
  }
  if (in.tail.chunks != 0) {
    const Half* tail = in.tail.find(row, mode);
    for (int i = 0; i < 8; ++i, tail += in.tail.plane_stride()) {
      tails[i] = __ldg(reinterpret_cast<const __half2*>(tail));
      exponents[i] = i == 0 || !Tile::folded ? in.exponents[std::int64_t{i} * in.tail.rows + row]
                                             : exponents[0];
    }
  }
  for (int i = 0; i < 8; ++i) {
    values[0][i] = leads[i].word[0] +
                   __low2float(tails[i]) * job.tail_scale * power_of_two<Real>(exponents[i]);
    values[1][i] = leads[i].word[1] +
                   __high2float(tails[i]) * job.tail_scale * power_of_two<Real>(exponents[i]);
  }
}

/// Stages this thread's modes of one family's 8 cells, undoing the sibling transform when folding.
template <class Tile, class Real>
FARFOLD_INLINE void stage_modes(const BasisPanel<Real>& panel, const Expansion<Real>& job,
                                std::int32_t first_row, const StagedModes<Real, Tile>& modes) {
  using Share = ModeShare<Tile>;
  const std::int32_t row = min(first_row + Share::family(), job.modes.lead.rows - 1);
#pragma unroll 1
  for (int index = Share::first(); index < panel.modes; index += Share::step) {
    const PairColumns columns = pair_columns(panel, index);
    // Volatile, or it would leave the loop, and the loads of the modes would wait for it.
    const int level = static_cast<const volatile std::uint8_t*>(job.levels)[row];
    Real values[2][8];
    read_pair<Tile>(job, row, panel.first_mode + index, values);
    const WideFactor<Real> factor(job.factors[level] * job.scale);
#pragma unroll
    for (int k = 0; k < 2; ++k) {
      if (Tile::folded) hadamard(values[k]);
      Siblings<Real> siblings;
      for (int i = 0; i < 8; ++i) siblings.value[i] = factor * values[k][i];
      modes(Share::family(), columns.of[k]) = siblings;
    }
  }
  // The empty columns, from the other end, where threads may have had no modes.
  for (int index = panel.tiles * tile_columns - Share::step + Share::first(); index >= 0;
       index -= Share::step) {
    if (index < panel.modes) break;
    for (const int column : pair_columns(panel, index).of) modes(Share::family(), column) = {};
  }
}

/// Stages a warp's share of a slice: positions of one class when folding, and else of one image.
template <class Real, class Tile>
FARFOLD_INLINE void evaluate(const BasisPanel<Real>& panel, int index, int image,
                             const StagedModes<Real, Tile>& modes,
                             const StagedSlice<Real, Tile>& slice) {
  constexpr int images = Tile::folded ? 1 : image_count;
  constexpr int image_steps = Tile::width / tile_columns;
  constexpr int row_tiles = Tile::cells / tile_rows;
  // In passes of as many tiles of sums as the registers allow.
  constexpr int steps = sizeof(Real) == 8 && image_steps > 2 && Tile::blocks > 2 ? 2 : image_steps;
  const int own = Tile::folded ? image ^ component_class(panel, index) : 0;
  const int first = Tile::folded ? panel.class_begin[own] : 0;
  const int last = Tile::folded ? panel.class_begin[own + 1] : panel.tiles;
  const Real sign = modes.sign(panel.class_parities[own]);
  const int block = (index * panel.tiles + first) * images + (Tile::folded ? 0 : image);
#pragma unroll 1
  for (int first_step = 0; first_step < image_steps; first_step += steps) {
    const Weights<Real>* weights =
        panel.weights + ((block * image_steps + first_step) * warp_size + lane_id());
    Sums<Real> sums[row_tiles][steps] = {};
    // Each step's weights for the next tile are on their way during the other steps.
    Weights<Real> next[steps] = {};
    for (int step = 0; step < steps; ++step) {
      if (first < last) next[step] = load_weights(weights + step * warp_size);
    }
#pragma unroll 1
    for (int tile = first; tile < last; ++tile) {
      weights += images * image_steps * warp_size;
      Rows<Real> rows[row_tiles];
#pragma unroll
      for (int r = 0; r < row_tiles; ++r) rows[r] = modes.load(r, tile, sign);
#pragma unroll
      for (int step = 0; step < steps; ++step) {
#pragma unroll
        for (int r = 0; r < row_tiles; ++r) multiply_add(sums[r][step], rows[r], next[step]);
        if (tile + 1 < last) next[step] = load_weights(weights + step * warp_size);
      }
    }
    if (first_step == 0 && index != 0) __syncthreads();  // the last slice has been read
#pragma unroll
    for (int r = 0; r < row_tiles; ++r) {
#pragma unroll
      for (int step = 0; step < steps; ++step) {
        slice.store(r, image * Tile::width + (first_step + step) * tile_columns, sums[r][step]);
      }
    }
  }
}

/// The values of a slice that one thread updates: half the images of one position, in every
/// `cell_step`-th cell. Two lanes share a position, so that a warp writes whole rows of nodes.
template <class Real, class Tile>
class NodeWriter {
 public:
  FARFOLD_INLINE NodeWriter(const BasisPanel<Real>& panel, int index, Real* const* locals)
      : nodes_(load_constant(panel.images +
                             (2 * index * Tile::width + threadIdx.x % (2 * Tile::width)))),
        locals_(locals + first_cell()),
        zeros_(panel.zeros) {}

  FARFOLD_INLINE void read() {
#pragma unroll
    for (int i = 0; i < cells; ++i) {
      const Real* const local = locals_[i * cell_step];
      const Real* const from = local == nullptr ? zeros_ : local;
      for (int k = 0; k < images; ++k) old_[i][k] = __ldca(from + max(nodes_.node[k], 0));
    }
  }

  template <bool overwrite>
  FARFOLD_INLINE void write(const StagedSlice<Real, Tile>& slice) const {
    const int side = threadIdx.x % 2;
    const Real sign = side == 0 ? 1 : -1;
    const Real* const first = &slice(first_cell(), threadIdx.x / 2 % Tile::width);
#pragma unroll
    for (int i = 0; i < cells; ++i) {
      const Real* const from = first + i * cell_step * slice.stride;
      Real values[images];
      for (int k = 0; k < images; ++k) {
        const Real* const pair = from + 2 * k * Tile::width;
        values[k] = Tile::folded ? pair[0] + sign * pair[Tile::width] : pair[side * Tile::width];
      }
      if (Tile::folded) {
        const auto [a, b, c, d] = values;
        values[0] = (a + b) + (c + d);
        values[1] = (a - b) + (c - d);
        values[2] = (a + b) - (c + d);
        values[3] = (a - b) - (c - d);
      }
      Real* const local = locals_[i * cell_step];
      if (local == nullptr) continue;
      for (int k = 0; k < images; ++k) {
        Real* const to = local + nodes_.node[k];
        store_if(nodes_.node[k], to, overwrite ? values[k] : old_[i][k] + values[k]);
      }
    }
  }

 private:
  static constexpr int images = image_count / 2;
  static constexpr int cell_step = Tile::threads / (2 * Tile::width);
  static constexpr int cells = Tile::cells / cell_step;

  FARFOLD_INLINE static int first_cell() { return threadIdx.x / (2 * Tile::width); }
  /// As assembly, this needs no branch.
  FARFOLD_INLINE static void store_if(int node, Real* to, Real value) {
    if constexpr (sizeof(Real) == 4) {  // NOLINT(bugprone-branch-clone): the assembly differs
      asm volatile("{.reg .pred p; setp.ge.s32 p, %2, 0; @p st.global.f32 [%0], %1;}" ::"l"(to),
                   "f"(value), "r"(node));
    } else {
      asm volatile("{.reg .pred p; setp.ge.s32 p, %2, 0; @p st.global.f64 [%0], %1;}" ::"l"(to),
                   "d"(value), "r"(node));
    }
  }

  ImageNodes nodes_;
  Real* const* locals_;
  const Real* zeros_;
  Real old_[cells][images];
};

template <bool overwrite, class Real, class Tile>
FARFOLD_INLINE void update_locals(const BasisPanel<Real>& panel,
                                  const StagedModes<Real, Tile>& modes,
                                  const StagedSlice<Real, Tile>& slice, Real* const* locals) {
  constexpr bool spare_registers = Tile::blocks <= 2;
  const int image = uniform_warp_id();
#pragma unroll 1
  for (int index = 0; index < panel.slices; ++index) {
    NodeWriter<Real, Tile> writer(panel, index, locals);
    if (!overwrite && spare_registers) writer.read();
    evaluate(panel, index, image, modes, slice);
    if (!overwrite && !spare_registers) writer.read();
    __syncthreads();
    writer.template write<overwrite>(slice);
  }
}

template <class Real, class Tile>
__global__ void __launch_bounds__(Tile::threads, Tile::blocks)
    expand_kernel(const __grid_constant__ BasisPanel<Real> panel,
                  const __grid_constant__ Expansion<Real> job, int rows_ahead) {
  static_assert(Tile::warps == image_count);
  __shared__ alignas(16) Real* locals[Tile::cells];
  const StagedSlice<Real, Tile> slice = {dynamic_shared<Real>()};
  const StagedModes<Real, Tile> modes = {&slice(Tile::cells, 0)};
  const std::int32_t first_row = blockIdx.x * (Tile::cells / 8);

  const int box = threadIdx.x;
  const bool exists = box < Tile::cells && first_row + box / 8 < job.modes.lead.rows;
  const std::int32_t cell = exists ? __ldg(job.cells + 8 * first_row + box) : -1;
  if (rows_ahead != 0 && !job.overwrite) {
    prefetch_cells<Tile>(job.locals, job.cells, job.modes.lead.rows, first_row + rows_ahead);
  }
  await_earlier_kernel();
  stage_modes<Tile>(panel, job, first_row, modes);
  if (box < Tile::cells) locals[box] = job.locals[cell];
  __syncthreads();
  if (job.overwrite) return update_locals<true>(panel, modes, slice, locals);
  update_locals<false>(panel, modes, slice, locals);
}

}  // namespace farfold::detail::gpu

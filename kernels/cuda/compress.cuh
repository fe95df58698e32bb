#pragma once

// Nodal values to modes. See cuda/basis.hpp.

#include "core/arithmetic.hpp"
#include "cuda/exponents.cuh"
#include "cuda/stage.cuh"

namespace farfold::detail::gpu {

/// The values that one thread stages: the images of one position of each slice, in a few siblings.
template <class Real, class Tile>
class NodeReader {
 public:
  FARFOLD_INLINE NodeReader(const BasisPanel<Real>& panel, const Compression<Real>& job,
                            std::int32_t first_row) {
    locate(panel, 0);
    const int box = warp_id() * warp_cells + lane_id() % warp_cells;
    const bool exists = first_row + box / 8 < job.modes.lead.rows - 1;
    multipole_ = job.multipoles[exists ? __ldg(job.cells + 8 * first_row + box) : -1];
    if (multipole_ == nullptr) multipole_ = panel.zeros;
  }

  FARFOLD_INLINE void locate(const BasisPanel<Real>& panel, int slice) {
    const ImageNodes* const images = panel.images + 2 * (slice * Tile::width + position());
    for (int side = 0; side < 2; ++side) nodes_[side] = load_constant(images + side);
  }

  FARFOLD_INLINE void read() {
#pragma unroll
    for (int i = 0; i < cells; ++i) {
      const Real* const multipole = from_lane(multipole_, cell(i) % warp_cells);
      for (int image = 0; image < image_count; ++image) {
        values_[i][image] = __ldg(multipole + nodes_[image % 2].node[image / 2]);
      }
    }
  }

  /// Stores what was read: as classes when folding, and else as images.
  FARFOLD_INLINE void stage(const StagedSlice<Real, Tile>& slice) {
    Real* const first = &slice(cell(0), position());
#pragma unroll
    for (int i = 0; i < cells; ++i) {
      unsigned& largest = largest_[Tile::folded ? 0 : i];
      for (const Real value : values_[i]) largest = max(largest, magnitude_bits(value));
      if (Tile::folded) hadamard(values_[i]);
      for (int c = 0; c < image_count; ++c) {
        first[i * side_by_side * slice.stride + c * Tile::width] = values_[i][c];
      }
    }
  }

  /// Stores an exponent for each cell that is above all its values.
  FARFOLD_INLINE void report(int* exponents) const {
    int exponent = 0;
#pragma unroll
    for (int i = 0; i < cells; ++i) {
      if (i == 0 || !Tile::folded) {
        exponent = largest_among<Tile::width>(exponent_of_bits<Real>(largest_[i]));
      }
      if (position() == 0) exponents[cell(i)] = exponent;
    }
  }

 private:
  static constexpr int warp_cells = Tile::cells / Tile::warps;
  static constexpr int side_by_side = warp_size / Tile::width;
  static constexpr int cells = warp_cells / side_by_side;
  static_assert(8 % warp_cells == 0);

  FARFOLD_INLINE static int position() { return threadIdx.x % Tile::width; }
  FARFOLD_INLINE static int cell(int i) {
    return warp_id() * warp_cells + i * side_by_side + lane_id() / Tile::width;
  }

  const Real* multipole_;  ///< of one of the warp's cells
  ImageNodes nodes_[2];
  Real values_[cells][image_count];
  unsigned largest_[cells] = {};
};

/// A warp's tiles of modes, which are of one class.
template <class Real, class Tile>
class Projection {
 public:
  FARFOLD_INLINE explicit Projection(const BasisPanel<Real>& panel)
      : panel_(panel),
        warp_(uniform_warp_id()),
        first_(panel.class_begin[own_class()] + warp_ / image_count),
        tiles_(ceil_div(panel.class_begin[own_class() + 1] - first_, Tile::class_warps)) {}

  /// Asks for a slice's first weights. They run ahead of the products, to hide their latency.
  FARFOLD_INLINE void begin(int slice) {
    weights_ = panel_.weights + ((slice * panel_.tiles + first_) * chunks * warp_size + lane_id());
#pragma unroll
    for (int t = 0; t < Tile::tiles; ++t) {
      for (int chunk = 0; chunk < Tile::ahead; ++chunk) {
        next_[t][chunk] = {};
        if (t < tiles_) fetch(t, chunk);
      }
    }
  }

  /// Adds a staged slice's share.
  FARFOLD_INLINE void add(int index, const StagedSlice<Real, Tile>& slice) {
    const int image = Tile::folded ? own_class() ^ component_class(panel_, index) : 0;
#pragma unroll 4
    for (int chunk = 0; chunk < chunks; ++chunk) {
      Rows<Real> rows[row_tiles];
      for (int r = 0; r < row_tiles; ++r) {
        rows[r] = slice.load(r, image * Tile::width + chunk * chunk_size<Real>);
      }
#pragma unroll
      for (int t = 0; t < Tile::tiles; ++t) {
        if (t >= tiles_) break;
        for (int r = 0; r < row_tiles; ++r)
          multiply_add(sums_[t][r], rows[r], next_[t][chunk % Tile::ahead]);
        if (chunk + Tile::ahead < chunks) fetch(t, chunk + Tile::ahead);
      }
    }
  }

  FARFOLD_INLINE void store(const StagedModes<Real, Tile>& modes) const {
    const Real sign = modes.sign(panel_.class_parities[own_class()]);
#pragma unroll
    for (int t = 0; t < Tile::tiles; ++t) {
      if (t >= tiles_) break;
      const int tile = first_ + t * Tile::class_warps;
      for (int r = 0; r < row_tiles; ++r) modes.store(r, tile, sign, sums_[t][r]);
    }
  }

 private:
  static constexpr int row_tiles = Tile::cells / tile_rows;
  static constexpr int chunks = (Tile::folded ? 1 : image_count) * Tile::width / chunk_size<Real>;

  FARFOLD_INLINE int own_class() const { return warp_ % image_count; }
  FARFOLD_INLINE void fetch(int t, int chunk) {
    next_[t][chunk % Tile::ahead] =
        load_weights(weights_ + (t * Tile::class_warps * chunks + chunk) * warp_size);
  }

  const BasisPanel<Real>& panel_;
  const Weights<Real>* weights_;
  unsigned warp_;
  int first_;
  int tiles_;
  Weights<Real> next_[Tile::tiles][Tile::ahead];
  Sums<Real> sums_[Tile::tiles][row_tiles] = {};
};

/// Turns the exponents of a family's cells into the factors that bring their tails into range.
/// Folded siblings share one.
template <class Real>
FARFOLD_INLINE void settle_exponents(const Compression<Real>& job, bool folded, std::int32_t row,
                                     const int* exponents, bool writes, Real (&scales)[8]) {
  const auto settle = [&](int plane, int exponent) {
    exponent = clamp_exponent<Real>(exponent + job.headroom);
    if (writes) job.modes.exponents[std::int64_t{plane} * job.modes.tail.rows + row] = exponent;
    return power_of_two<Real>(-exponent);
  };
  if (folded) {
    int largest = exponents[0];
    for (int octant = 1; octant < 8; ++octant) largest = max(largest, exponents[octant]);
    const Real shared = settle(0, largest);
    for (Real& scale : scales) scale = shared;
  } else {
    for (int octant = 0; octant < 8; ++octant) scales[octant] = settle(octant, exponents[octant]);
  }
}

/// Writes this thread's modes of one family, through the sibling transform when folding.
template <class Tile, class Real>
FARFOLD_INLINE void write_modes(const BasisPanel<Real>& panel, const Compression<Real>& job,
                                std::int32_t first_row, const StagedModes<Real, Tile>& modes,
                                const int* exponents, PairColumns columns) {
  using Share = ModeShare<Tile>;
  const SplitModes<Real>& out = job.modes;
  const std::int32_t row = first_row + Share::family();
  if (row >= out.lead.rows || Share::first() >= panel.modes) return;
  Real scales[8];
  settle_exponents(job, Tile::folded, row, exponents + 8 * Share::family(),
                   out.tail.chunks != 0 && Share::first() == 0, scales);
#pragma unroll 1
  for (int index = Share::first(); index < panel.modes; index += Share::step) {
    Siblings<Real> even = modes(Share::family(), columns.of[0]);
    Siblings<Real> odd = modes(Share::family(), columns.of[1]);
    if (index + Share::step < panel.modes) columns = pair_columns(panel, index + Share::step);
    if (Tile::folded) {
      hadamard(even.value);
      hadamard(odd.value);
    }
    const int mode = panel.first_mode + index;
    if (mode < out.lead.count()) {
      Real* lead = out.lead.find(row, mode);
      for (int i = 0; i < 8; ++i, lead += out.lead.plane_stride()) {
        *reinterpret_cast<Pack<Real>*>(lead) = {even.value[i], odd.value[i]};
      }
    }
    if (out.tail.chunks == 0) continue;
    Half* tail = out.tail.find(row, mode);
    for (int i = 0; i < 8; ++i, tail += out.tail.plane_stride()) {
      *reinterpret_cast<__half2*>(tail) =
          __floats2half2_rn(static_cast<float>(even.value[i] * scales[i]),
                            static_cast<float>(odd.value[i] * scales[i]));
    }
  }
}

template <class Real, class Tile>
__global__ void __launch_bounds__(Tile::threads, Tile::blocks)
    compress_kernel(const __grid_constant__ BasisPanel<Real> panel,
                    const __grid_constant__ Compression<Real> job, int rows_ahead) {
  __shared__ alignas(16) int exponents[Tile::cells];
  const StagedSlice<Real, Tile> slice = {dynamic_shared<Real>()};
  const StagedModes<Real, Tile> modes = {dynamic_shared<Real>()};
  const std::int32_t first_row = blockIdx.x * (Tile::cells / 8);

  await_earlier_kernel();
  NodeReader<Real, Tile> reader(panel, job, first_row);
  reader.read();
  if (rows_ahead != 0)
    prefetch_cells<Tile>(job.multipoles, job.cells, job.modes.lead.rows - 1,
                         first_row + rows_ahead);
  reader.stage(slice);
  Projection<Real, Tile> projection(panel);
  constexpr bool spare_registers = Tile::blocks < 4;
#pragma unroll 1
  for (int index = 0;; ++index) {
    const bool last = index + 1 == panel.slices;
    projection.begin(index);
    if (spare_registers) reader.locate(panel, last ? index : index + 1);
    __syncthreads();
    projection.add(index, slice);
    if (last) break;
    if (!spare_registers) reader.locate(panel, index + 1);
    reader.read();
    __syncthreads();
    reader.stage(slice);
  }
  admit_next_kernel();
  const PairColumns columns = pair_columns(panel, min(ModeShare<Tile>::first(), panel.modes - 2));
  reader.report(exponents);
  __syncthreads();
  projection.store(modes);
  __syncthreads();
  write_modes<Tile>(panel, job, first_row, modes, exponents, columns);
}

}  // namespace farfold::detail::gpu

// The product over any lists. A warp takes one octant of 32 families through the offsets, and skips
// those at which none of them has a source.

#include "cuda/product.cuh"

namespace farfold::detail::gpu {
namespace {

/// The sources of the target that this lane looks after. A step is a slot of standard lists, and an
/// offset of others.
template <class T>
struct Sources {
  const Product<T>& product;
  int octant;
  std::int32_t row;

  FARFOLD_INLINE bool standard() const { return product.lists.listed == nullptr; }
  FARFOLD_INLINE int steps() const { return standard() ? slot_count : offset_count; }
  FARFOLD_INLINE Offset offset(int step) const {
    return standard() ? slot_offset(octant, step) : offset_at(step);
  }

  /// The source's plane, which is the same for all lanes.
  FARFOLD_INLINE int plane(Offset d) const {
    return octant ^ (4 * (d.x & 1) + 2 * (d.y & 1) + (d.z & 1));
  }

  /// The source's row, or -1.
  FARFOLD_INLINE std::int32_t find(int step, Offset d) const {
    if (row >= product.targets.rows) return -1;
    const std::int32_t box = 8 * (product.first_target + row) + octant;
    const std::int32_t source = standard() ? product.lists.standard_source_box(box, d)
                                           : product.lists.source_box(box, step);
    return source < 0 ? -1 : source / 8 - product.first_source;
  }

  FARFOLD_INLINE int exponent(Offset d, std::int32_t source) const {
    return product.source_exponents[std::int64_t{plane(d)} * product.sources.rows + source];
  }

  FARFOLD_INLINE int largest_exponent() const {
    int largest = product.source_exponents[product.sources.rows - 1];  // the zero row's
#pragma unroll 4
    for (int step = 0; step < steps(); ++step) {
      const Offset d = offset(step);
      const std::int32_t source = offset_index(d) < 0 ? -1 : find(step, d);
      if (source >= 0) largest = max(largest, exponent(d, source));
    }
    return largest;
  }
};

template <class T, class Tile>
FARFOLD_INLINE void add_offset(const Product<T>& product, const Assignment<T, Tile>& work,
                               int matrix, int plane, std::int32_t own_source, Half own_scale,
                               WarpSums<T, Tile>& sums) {
  std::int32_t sources[2 * Tile::rows];
  Half scales[2 * Tile::rows] = {};
  for (int i = 0; i < 2 * Tile::rows; ++i) {
    sources[i] = __shfl_sync(whole_warp, own_source, 8 * i + lane_row());
    if (is_half<T>) scales[i] = __shfl_sync(whole_warp, own_scale, 8 * i + lane_row());
  }
#pragma unroll 1
  for (int chunk = 0; chunk < product.sources.chunks; ++chunk) {
    const Pack<T>* first = first_pack(product.sources, plane, chunk);
    Rows<T> rows[Tile::rows];
    for (int r = 0; r < Tile::rows; ++r) {
      rows[r] = rescale<T>(
          {gather(product, first, sources[2 * r]), gather(product, first, sources[2 * r + 1])},
          {scales[2 * r], scales[2 * r + 1]});
    }
    sums.add(rows, work.weights(product, offset_count, chunk, matrix));
  }
}

template <class T, class Tile>
__global__ void __launch_bounds__(Tile::warps* warp_size, Tile::blocks)
    listed_kernel(const __grid_constant__ Product<T> product) {
  static_assert(Tile::rows * tile_rows == warp_size && Tile::planes == 1);
  const Assignment<T, Tile> work(product.targets);
  if (work.first_row >= product.targets.rows) return;
  const Sources<T> sources = {product, work.plane_group, work.first_row + lane_id()};

  int largest = 0;
  if constexpr (is_half<T>) {
    largest = sources.largest_exponent();
    if (work.panel == 0 && sources.row < product.targets.rows) {
      product.target_exponents[std::int64_t{sources.octant} * product.targets.rows + sources.row] =
          largest;
    }
  }

  WarpSums<T, Tile> sums = {};
#pragma unroll 1
  for (int step = 0; step < sources.steps(); ++step) {
    const Offset d = sources.offset(step);
    const int matrix = offset_index(d);
    if (matrix < 0) continue;
    const std::int32_t source = sources.find(step, d);
    if (!__any_sync(whole_warp, source >= 0)) continue;
    const int gap = is_half<T> && source >= 0 ? largest - sources.exponent(d, source) : 0;
    add_offset(product, work, matrix, sources.plane(d),
               source < 0 ? product.sources.rows - 1 : source, rescaling(gap), sums);
  }
  work.store(product, sources.octant, sums);
}

}  // namespace

template <class T>
void multiply_listed(const Product<T>& product, Stream stream) {
  with_best_tile(typename Tiles<T>::Listed{}, product.targets.count(), [&]<class Tile>(Tile) {
    launch(listed_kernel<T, Tile>, Assignment<T, Tile>::blocks(product.targets),
           Tile::warps * warp_size, 0, stream, product);
  });
}

template void multiply_listed(const Product<Half>&, Stream);
template void multiply_listed(const Product<float>&, Stream);
template void multiply_listed(const Product<double>&, Stream);

}  // namespace farfold::detail::gpu

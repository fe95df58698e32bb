// The folded product for every format and architecture. Each warp reads the operators itself, and
// the L1 cache shares them.

#include "cuda/folded_warp.cuh"

namespace farfold::detail::gpu {

template <class T, class Tile>
struct CachedFeed {
  const Product<T>& product;
  const Assignment<T, Tile>& work;

  FARFOLD_INLINE void add(WarpSums<T, Tile>& sums, const Rows<T> (&rows)[Tile::rows], int chunk,
                          int matrix) const {
    sums.add(rows, work.weights(product, 8 * term_count, chunk, matrix));
  }
};

template <class T, class Tile>
__global__ void __launch_bounds__(Tile::warps* warp_size, Tile::blocks)
    folded_kernel(const __grid_constant__ Product<T> product) {
  __shared__ Neighbours<Tile> neighbours[Tile::warps];
  const Assignment<T, Tile> work(product.targets);
  if (work.first_row >= product.targets.rows) return;
  link_neighbours(product, work, neighbours[warp_id()]);
  CachedFeed<T, Tile> feed = {product, work};
  FoldedWarp<T, Tile, CachedFeed<T, Tile>>{product, work, neighbours[warp_id()], feed}.run();
}

template <class Tile, class T>
void launch_folded(const Product<T>& product, Stream stream) {
  launch(folded_kernel<T, Tile>, Assignment<T, Tile>::blocks(product.targets),
         Tile::warps * warp_size, 0, stream, product);
}

template <class T>
void multiply_folded(const Product<T>& product, Stream stream) {
  using Small = typename Tiles<T>::Small;
  const int multiprocessors = device_attribute(cudaDevAttrMultiProcessorCount);
  if (Assignment<T, Small>::blocks(product.targets) <= Small::blocks * multiprocessors) {
    return launch_folded<Small>(product, stream);
  }
  if constexpr (is_half<T>) {
    if (product.stream != nullptr) return multiply_streamed(product, stream);
  }
  with_best_tile(typename Tiles<T>::Folded{}, product.targets.count(),
                 [&]<class Tile>(Tile) { launch_folded<Tile>(product, stream); });
}

template void multiply_folded(const Product<Half>&, Stream);
template void multiply_folded(const Product<float>&, Stream);
template void multiply_folded(const Product<double>&, Stream);

}  // namespace farfold::detail::gpu

// The folded product for small levels, and for all levels on devices that cannot stream. Each warp
// reads the operators itself, and the L1 cache shares them.

#include "cuda/folded_warp.cuh"

namespace farfold::detail::gpu {

template <class T, class Tile>
struct CachedFeed {
  const Product<T>& product;
  const Assignment<T, Tile>& work;

  template <int index>
  FARFOLD_INLINE void add(WarpSums<T, Tile> (&sums)[Tile::planes],
                          const Rows<T> (&terms)[Tile::planes][Tile::rows], int source_class,
                          int chunk, auto meanwhile) const {
    constexpr TermGroup group = term_group(Tile::planes, index);
#pragma unroll
    for (int m = 0; m < Tile::planes; ++m) {
      if ((m & ~group.axes) != 0) continue;
      const int matrix = folded_matrix(source_class, group.axes, group.odd | m);
      sums[m].add(terms[m], work.weights(product, 8 * term_count, chunk, matrix));
    }
    meanwhile();
  }
};

template <class T, class Tile>
__global__ void __launch_bounds__(Tile::warps* warp_size, Tile::blocks)
    folded_kernel(const __grid_constant__ Product<T> product) {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
  constexpr bool needed = std::is_same_v<Tile, typename Tiles<T>::Small>;  // the rest is streamed
#else
  constexpr bool needed = true;
#endif
  if constexpr (needed) {
    __shared__ Neighbours<T, Tile> neighbours[Tile::warps];
    const Assignment<T, Tile> work(product.targets);
    if (work.first_row >= product.targets.rows) return;
    link_neighbours(product, work, neighbours[warp_id()]);
    CachedFeed<T, Tile> feed = {product, work};
    FoldedWarp<T, Tile, CachedFeed<T, Tile>>{product, work, neighbours[warp_id()], feed}.run();
  }
}

template <class Tile, class T>
void launch_folded(const Product<T>& product, Stream stream) {
  launch(product.overlap != Overlap::none, folded_kernel<T, Tile>,
         Assignment<T, Tile>::blocks(product.targets), Tile::warps * warp_size, 0, stream, product);
}

template <class T>
void multiply_folded(const Product<T>& product, Stream stream) {
  using Small = typename Tiles<T>::Small;
  const int multiprocessors = device_attribute(cudaDevAttrMultiProcessorCount);
  if (Assignment<T, Small>::blocks(product.targets) <= Small::blocks * multiprocessors) {
    return launch_folded<Small>(product, stream);
  }
  if (product.stream != nullptr) return multiply_streamed(product, stream);
  with_best_tile(typename Tiles<T>::Folded{}, product.targets.count(),
                 [&]<class Tile>(Tile) { launch_folded<Tile>(product, stream); });
}

template void multiply_folded(const Product<Half>&, Stream);
template void multiply_folded(const Product<float>&, Stream);
template void multiply_folded(const Product<double>&, Stream);

}  // namespace farfold::detail::gpu

#include "cuda/folded.cuh"

namespace farfold::detail::gpu {

template <class T>
void multiply_folded(const Product<T>& product, Stream stream) {
  using Small = typename Tiles<T>::Small;
  const int multiprocessors = device_attribute(cudaDevAttrMultiProcessorCount);
  if (Assignment<T, Small>::blocks(product.targets) <=
      small_rounds * Small::blocks * multiprocessors) {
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

#include "cuda/streamed.cuh"

namespace farfold::detail::gpu {
namespace {

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
__device__ bool built_for_streaming = true;
#else
__device__ bool built_for_streaming = false;
#endif

}  // namespace

bool can_stream() {
  bool answer = false;
  check_cuda(cudaMemcpyFromSymbol(&answer, built_for_streaming, sizeof(answer)), "loading kernels");
  return answer;
}

void multiply_streamed(const Product<Half>& product, Stream stream) {
  with_best_tile(Tiles<Half>::Streamed{}, product.targets.count(),
                 [&]<class Tile>(Tile) { launch_streamed<Tile>(product, stream); });
}

}  // namespace farfold::detail::gpu

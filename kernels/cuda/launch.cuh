#pragma once

#include <cstddef>
#include <cstdint>

#include "core/cuda_check.hpp"
#include "cuda/limits.hpp"
#include "farfold/device.hpp"

namespace farfold::detail::gpu {

/// Enqueues a kernel with `shared` bytes of dynamic shared memory. An `early` kernel may start
/// before the one ahead of it has ended, so it must be built for sm_90 and `await_earlier_kernel`.
template <class... Arguments>
void launch(bool early, void (*kernel)(Arguments...), std::int64_t blocks, int threads,
            std::size_t shared, Stream stream, const Arguments&... arguments) {
  if (blocks == 0) return;
  constexpr std::size_t granted = 40 * 1024;  // without asking, beside some static shared memory
  if (shared > granted) {
    // The limit belongs to the kernel, not to this launch, so every launch asks for the most.
    cudaFuncAttributes attributes = {};
    check_cuda(cudaFuncGetAttributes(&attributes, kernel), "loading a kernel");
    const int most = shared_limit() - static_cast<int>(attributes.sharedSizeBytes);
    if (attributes.maxDynamicSharedSizeBytes < most) {
      check_cuda(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, most),
                 "asking for shared memory");
    }
  }
  cudaLaunchAttribute attribute = {.id = cudaLaunchAttributeProgrammaticStreamSerialization};
  attribute.val.programmaticStreamSerializationAllowed = 1;
  // Unlike <<<>>>, this call reports its own status, not an error that the caller left behind.
  const cudaLaunchConfig_t config = {.gridDim = dim3(static_cast<unsigned>(blocks)),
                                     .blockDim = dim3(static_cast<unsigned>(threads)),
                                     .dynamicSmemBytes = shared,
                                     .stream = stream.handle(),
                                     .attrs = &attribute,
                                     .numAttrs = early ? 1U : 0U};
  check_cuda(cudaLaunchKernelEx(&config, kernel, arguments...), "launching a kernel");
}

template <class... Arguments>
void launch(void (*kernel)(Arguments...), std::int64_t blocks, int threads, std::size_t shared,
            Stream stream, const Arguments&... arguments) {
  launch(false, kernel, blocks, threads, shared, stream, arguments...);
}

/// Waits until the kernel before this one has ended, and its results are visible.
__device__ inline void await_earlier_kernel() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

/// The next kernel may start once all blocks of this one have said so, or ended.
__device__ inline void admit_next_kernel() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

}  // namespace farfold::detail::gpu

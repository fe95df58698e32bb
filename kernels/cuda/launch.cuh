#pragma once

#include <cstddef>
#include <cstdint>

#include "core/cuda_check.hpp"
#include "cuda/limits.hpp"
#include "farfold/device.hpp"

namespace farfold::detail::gpu {

/// Enqueues a kernel with `shared` bytes of dynamic shared memory.
template <class... Arguments>
void launch(void (*kernel)(Arguments...), std::int64_t blocks, int threads, std::size_t shared,
            Stream stream, const Arguments&... arguments) {
  if (blocks == 0) return;
  if (shared != 0) {
    // The limit belongs to the kernel, not to this launch, so every launch asks for the most.
    cudaFuncAttributes attributes = {};
    check_cuda(cudaFuncGetAttributes(&attributes, kernel), "loading a kernel");
    const int most = shared_limit() - static_cast<int>(attributes.sharedSizeBytes);
    if (attributes.maxDynamicSharedSizeBytes < most) {
      check_cuda(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, most),
                 "asking for shared memory");
    }
  }
  // Unlike <<<>>>, this call reports its own status, not an error that the caller left behind.
  const cudaLaunchConfig_t config = {.gridDim = dim3(static_cast<unsigned>(blocks)),
                                     .blockDim = dim3(static_cast<unsigned>(threads)),
                                     .dynamicSmemBytes = shared,
                                     .stream = stream.handle()};
  check_cuda(cudaLaunchKernelEx(&config, kernel, arguments...), "launching a kernel");
}

}  // namespace farfold::detail::gpu

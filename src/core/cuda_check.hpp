#pragma once

#include <cuda_runtime_api.h>

#include <string_view>

#include "core/fail.hpp"

namespace farfold::detail {

/// Turns a CUDA status into an `Error` that says what farfold was `doing`.
inline void check_cuda(cudaError_t status, std::string_view doing) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // or the caller's next check would find it again
  fail(status == cudaErrorMemoryAllocation ? ErrorCode::out_of_memory : ErrorCode::device_failure,
       "CUDA failed while ", doing, ": ", cudaGetErrorString(status));
}

}  // namespace farfold::detail

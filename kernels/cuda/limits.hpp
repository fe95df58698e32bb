#pragma once

// What the current device offers.

#include "core/cuda_check.hpp"

namespace farfold::detail::gpu {

inline int device_attribute(cudaDeviceAttr attribute) {
  int device = 0;
  int value = 0;
  check_cuda(cudaGetDevice(&device), "reading the current device");
  check_cuda(cudaDeviceGetAttribute(&value, attribute, device), "reading a device's limits");
  return value;
}

/// The bytes of shared memory that a block may have.
inline int shared_limit() { return device_attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin); }

}  // namespace farfold::detail::gpu

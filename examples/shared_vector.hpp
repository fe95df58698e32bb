#pragma once

// Arrays that the host and `best_device()` can both use: in managed memory where there is a GPU.

#include <cstddef>
#include <farfold/device.hpp>
#include <memory>
#include <new>
#include <stdexcept>
#include <vector>

#ifdef EXAMPLE_WITH_CUDA
#include <cuda_runtime_api.h>
#endif

inline farfold::Device best_device() {
  return farfold::Device::cuda_count() > 0 ? farfold::Device::cuda() : farfold::Device::cpu();
}

#ifdef EXAMPLE_WITH_CUDA

template <class T>
struct SharedAllocator {
  using value_type = T;

  SharedAllocator() = default;
  template <class Other>
  SharedAllocator(const SharedAllocator<Other>&) {}
  bool operator==(const SharedAllocator&) const = default;

  T* allocate(std::size_t count) {
    if (!best_device().is_cuda()) return std::allocator<T>().allocate(count);
    void* array = nullptr;
    if (cudaMallocManaged(&array, count * sizeof(T)) != cudaSuccess) throw std::bad_alloc();
    return static_cast<T*>(array);
  }

  void deallocate(T* array, std::size_t count) {
    if (!best_device().is_cuda()) return std::allocator<T>().deallocate(array, count);
    cudaFree(array);
  }
};

/// On a GPU, `apply` returns before its results are there.
inline void wait_for_device() {
  if (!best_device().is_cuda()) return;
  const cudaError_t status = cudaDeviceSynchronize();
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

#else

template <class T>
using SharedAllocator = std::allocator<T>;

inline void wait_for_device() {}

#endif

template <class T>
using SharedVector = std::vector<T, SharedAllocator<T>>;

#pragma once

// Owners of what the CUDA runtime hands out, on the current device.

#include <cstddef>
#include <memory>
#include <string_view>

#include "core/cuda_check.hpp"
#include "core/memory.hpp"
#include "core/runtime.hpp"

namespace farfold::detail {

struct ReleaseCuda {
  void operator()(CUstream_st* stream) const noexcept {
    if (!runtime::is_inherited()) cudaStreamDestroy(stream);
  }
  void operator()(CUevent_st* event) const noexcept {
    if (!runtime::is_inherited()) cudaEventDestroy(event);
  }
  void operator()(void* pinned) const noexcept {
    if (!runtime::is_inherited()) cudaFreeHost(pinned);
  }
};

using OwnedStream = std::unique_ptr<CUstream_st, ReleaseCuda>;
using Event = std::unique_ptr<CUevent_st, ReleaseCuda>;
/// Host memory that kernels reach through the same pointer.
template <class T>
using Pinned = std::unique_ptr<T, ReleaseCuda>;

/// Of the highest priority, and not ordered with the null stream.
inline OwnedStream make_urgent_stream() {
  int highest = 0;
  check_cuda(cudaDeviceGetStreamPriorityRange(nullptr, &highest), "creating a stream");
  cudaStream_t stream = nullptr;
  check_cuda(cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, highest),
             "creating a stream");
  return OwnedStream(stream);
}

inline Event make_event() {
  cudaEvent_t event = nullptr;
  check_cuda(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "creating an event");
  return Event(event);
}

template <class T>
Pinned<T> allocate_pinned(std::size_t bytes, std::string_view what) {
  require_capacity(Device::cpu(), static_cast<double>(bytes), what);
  void* pointer = nullptr;
  check_cuda(cudaMallocHost(&pointer, bytes), "pinning host memory");
  return Pinned<T>(static_cast<T*>(pointer));
}

}  // namespace farfold::detail

#pragma once

#include <cuda_runtime_api.h>

#include <chrono>
#include <thread>

#include "core/cuda_check.hpp"

namespace farfold::test {

inline void check(cudaError_t status) { detail::check_cuda(status, "running a test"); }

/// A stream that neither waits for the null stream nor holds it up.
class OwnStream {
 public:
  OwnStream() { check(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking)); }
  OwnStream(const OwnStream&) = delete;
  OwnStream& operator=(const OwnStream&) = delete;
  ~OwnStream() { cudaStreamDestroy(stream_); }

  [[nodiscard]] cudaStream_t get() const { return stream_; }

  /// Delays what follows, so that work on a wrong stream overtakes it and reads stale input.
  void stall() const {
    const auto sleep = [](void*) { std::this_thread::sleep_for(std::chrono::milliseconds(10)); };
    check(cudaLaunchHostFunc(stream_, sleep, nullptr));
  }

 private:
  cudaStream_t stream_ = nullptr;
};

}  // namespace farfold::test

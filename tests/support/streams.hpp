#pragma once

#include <cuda_runtime_api.h>
#include <gtest/gtest.h>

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

/// What `work` enqueues on a stream, captured in a mode that fails if any thread allocates or
/// waits.
class Graph {
 public:
  template <class Work>
  Graph(const OwnStream& stream, const Work& work) : stream_(stream.get()) {
    check(cudaStreamBeginCapture(stream_, cudaStreamCaptureModeGlobal));
    EXPECT_NO_THROW(work());
    check(cudaStreamEndCapture(stream_, &graph_));
    check(cudaGraphInstantiate(&executable_, graph_, 0));
  }
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;
  ~Graph() {
    EXPECT_EQ(cudaGraphExecDestroy(executable_), cudaSuccess);
    EXPECT_EQ(cudaGraphDestroy(graph_), cudaSuccess);
  }

  void launch() const { check(cudaGraphLaunch(executable_, stream_)); }

 private:
  cudaStream_t stream_;
  cudaGraph_t graph_ = nullptr;
  cudaGraphExec_t executable_ = nullptr;
};

}  // namespace farfold::test

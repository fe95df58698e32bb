#include <cuda_runtime_api.h>

#include <type_traits>

#include "farfold/error.hpp"
#include "machine/machine.hpp"

namespace farfold::bench {
namespace {

void check(cudaError_t status, const std::string& what) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // or the library's next launch would report it again
  throw Error(
      status == cudaErrorMemoryAllocation ? ErrorCode::out_of_memory : ErrorCode::device_failure,
      what + " failed: " + cudaGetErrorString(status));
}

template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, cudaError_t (*)(Handle)>;

template <class Handle>
Owned<Handle> create(cudaError_t (*make)(Handle*), cudaError_t (*destroy)(Handle)) {
  Handle handle = nullptr;
  check(make(&handle), "creating a stream or an event");
  return {handle, destroy};
}

/// Works on the current device.
class CudaMachine final : public Machine {
 public:
  [[nodiscard]] std::string name() const override {
    int index = 0;
    check(cudaGetDevice(&index), "cudaGetDevice");
    cudaDeviceProp properties{};
    check(cudaGetDeviceProperties(&properties, index), "cudaGetDeviceProperties");
    return properties.name;
  }

  [[nodiscard]] Stream stream() const override { return stream_.get(); }
  [[nodiscard]] double budget_seconds() const override { return 0.2; }

  std::shared_ptr<void> allocate(std::size_t bytes) override {
    void* array = nullptr;
    check(cudaMalloc(&array, bytes),
          "allocating " + std::to_string(bytes >> 20) + " MiB on the GPU");
    return {array, cudaFree};
  }

  std::shared_ptr<const void> resident(const void* host, std::size_t bytes) override {
    std::shared_ptr<void> array = allocate(bytes);
    copy(array.get(), host, bytes, cudaMemcpyHostToDevice);
    return array;
  }

  void zero(void* array, std::size_t bytes) override {
    check(cudaMemsetAsync(array, 0, bytes, stream_.get()), "cudaMemsetAsync");
  }

  void copy_to_host(void* host, const void* array, std::size_t bytes) override {
    copy(host, array, bytes, cudaMemcpyDeviceToHost);
  }

  double time(const std::function<void()>& work) override {
    check(cudaEventRecord(start_.get(), stream_.get()), "cudaEventRecord");
    work();
    check(cudaEventRecord(stop_.get(), stream_.get()), "cudaEventRecord");
    check(cudaEventSynchronize(stop_.get()), "the timed work");
    float milliseconds = 0;
    check(cudaEventElapsedTime(&milliseconds, start_.get(), stop_.get()), "cudaEventElapsedTime");
    return 1e-3 * milliseconds;
  }

 private:
  void copy(void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind) {
    check(cudaMemcpyAsync(to, from, bytes, kind, stream_.get()), "cudaMemcpyAsync");
    check(cudaStreamSynchronize(stream_.get()), "the work on the stream");
  }

  Owned<cudaStream_t> stream_ = create(cudaStreamCreate, cudaStreamDestroy);
  Owned<cudaEvent_t> start_ = create(cudaEventCreate, cudaEventDestroy);
  Owned<cudaEvent_t> stop_ = create(cudaEventCreate, cudaEventDestroy);
};

}  // namespace

std::unique_ptr<Machine> make_cuda_machine(int index) {
  check(cudaSetDevice(index), "cudaSetDevice");
  return std::make_unique<CudaMachine>();
}

}  // namespace farfold::bench

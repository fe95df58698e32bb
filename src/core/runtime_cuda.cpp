#include <cuda.h>
#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <link.h>

#include <array>
#include <atomic>
#include <utility>

#include "core/cuda_check.hpp"
#include "core/cuda_libraries.hpp"
#include "core/memory.hpp"
#include "core/runtime.hpp"

namespace farfold::detail::runtime {
namespace {

constexpr const char* forked =
    "this process was forked from one that had started CUDA, which does not survive a fork: start "
    "it anew, as multiprocessing's 'spawn' does, or fork before the first use of a GPU";

std::atomic<bool> started = false;
bool inherited = false;

using PointerQuery = decltype(&cuPointerGetAttributes);

/// The driver's pointer query, if the process has loaded the driver. The runtime's own query would
/// start CUDA in programs that use only the CPU, which costs time and memory and breaks `fork`.
PointerQuery loaded_pointer_query() {
  static std::atomic<PointerQuery> query = nullptr;
  if (query.load() != nullptr) return query;
  // A search for the driver goes through the file system, so it waits until some library is loaded.
  thread_local unsigned long long searched = 0;
  unsigned long long loads = 0;
  dl_iterate_phdr(
      [](dl_phdr_info* info, std::size_t, void* count) {
        *static_cast<unsigned long long*>(count) = info->dlpi_adds;
        return 1;
      },
      &loads);
  if (std::exchange(searched, loads) != loads) {
    if (void* driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD)) {
      query = reinterpret_cast<PointerQuery>(dlsym(driver, "cuPointerGetAttributes"));
    }
  }
  return query;
}

template <class T>
std::shared_ptr<T> owner(T* handle, cudaError_t (*release)(T*)) {
  return {handle, [release](T* owned) { return inherited ? cudaSuccess : release(owned); }};
}

}  // namespace

void enter_child() noexcept { inherited = started; }

bool is_inherited() noexcept { return inherited; }

Census census() noexcept {
  if (inherited) return {0, forked};
  int devices = 0;
  const cudaError_t status = cudaGetDeviceCount(&devices);
  if (status == cudaSuccess) {
    started = true;
    // A device without NVRTC would serve only some calls, and those who may choose want the CPU.
    if (const char* const why = why_no_nvrtc()) return {0, why};
    return {devices, "the driver lists none"};
  }
  cudaGetLastError();
  // Another library may have started it.
  if (status == cudaErrorInitializationError) {
    return {0,
            "CUDA cannot be initialized, as in a process that was forked from one that had "
            "started it"};
  }
  return {0, status == cudaErrorInsufficientDriver ? "the NVIDIA driver is missing or too old"
                                                   : cudaGetErrorString(status)};
}

Place locate(const void* pointer) {
  const PointerQuery query = inherited ? nullptr : loaded_pointer_query();
  if (query == nullptr) return {};
  unsigned type = 0;
  unsigned managed = 0;
  int device = -1;
  unsigned long long allocation = 0;
  std::array attributes = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED,
                           CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, CU_POINTER_ATTRIBUTE_BUFFER_ID};
  std::array<void*, 4> values = {&type, &managed, &device, &allocation};
  // The query fails only before the driver is initialised, when there is no device memory yet.
  const CUresult status = query(attributes.size(), attributes.data(), values.data(),
                                reinterpret_cast<CUdeviceptr>(pointer));
  if (status != CUDA_SUCCESS || (type != CU_MEMORYTYPE_DEVICE && managed == 0)) return {};
  return {device, managed != 0, allocation};
}

int exchange_device(int device) {
  if (inherited) fail(ErrorCode::no_device, "CUDA device ", device, " is not available: ", forked);
  int previous = 0;
  check_cuda(cudaGetDevice(&previous), "reading the current device");
  if (previous != device) check_cuda(cudaSetDevice(device), "selecting a device");
  return previous;
}

void restore_device(int device) noexcept { cudaSetDevice(device); }

std::size_t total_memory() {
  std::size_t free = 0;
  std::size_t total = 0;
  check_cuda(cudaMemGetInfo(&free, &total), "reading the size of device memory");
  return total;
}

void* allocate(std::size_t bytes) {
  void* pointer = nullptr;
  const cudaError_t status = cudaMalloc(&pointer, bytes);
  if (status == cudaErrorMemoryAllocation) {
    cudaGetLastError();
    return nullptr;
  }
  check_cuda(status, "allocating memory");
  return pointer;
}

void deallocate(void* pointer) noexcept {
  if (!inherited) cudaFree(pointer);
}

std::shared_ptr<void> pin(std::size_t bytes, std::string_view what) {
  require_capacity(Device::cpu(), static_cast<double>(bytes), what);
  void* pointer = nullptr;
  check_cuda(cudaMallocHost(&pointer, bytes), "pinning host memory");
  return owner(pointer, cudaFreeHost);
}

void copy(void* to, const void* from, std::size_t bytes, Stream stream, const char* doing) {
  check_cuda(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream.handle()), doing);
}

void fill(void* to, int byte, std::size_t bytes, Stream stream) {
  check_cuda(cudaMemsetAsync(to, byte, bytes, stream.handle()), "filling memory");
}

void synchronize(Stream stream) {
  check_cuda(cudaStreamSynchronize(stream.handle()), "waiting for a stream");
}

bool is_capturing(Stream stream) {
  cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
  check_cuda(cudaStreamIsCapturing(stream.handle(), &status), "asking whether a graph captures");
  return status != cudaStreamCaptureStatusNone;
}

std::shared_ptr<CUstream_st> make_urgent_stream() {
  int highest = 0;
  check_cuda(cudaDeviceGetStreamPriorityRange(nullptr, &highest), "creating a stream");
  cudaStream_t stream = nullptr;
  check_cuda(cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, highest),
             "creating a stream");
  return owner(stream, cudaStreamDestroy);
}

Event make_event() {
  cudaEvent_t event = nullptr;
  check_cuda(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "creating an event");
  return owner(event, cudaEventDestroy);
}

void record(const Event& event, Stream stream, const char* doing) {
  check_cuda(cudaEventRecord(event.get(), stream.handle()), doing);
}

void synchronize(const Event& event, const char* doing) {
  check_cuda(cudaEventSynchronize(event.get()), doing);
}

void order(Stream first, Stream second, const Event& event) {
  record(event, first, "ordering two streams");
  check_cuda(cudaStreamWaitEvent(second.handle(), event.get()), "ordering two streams");
}

}  // namespace farfold::detail::runtime

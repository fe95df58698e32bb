#include <cuda_runtime_api.h>

#include <cstring>
#include <string>
#include <tuple>

#include "farfold/error.hpp"
#include "streams.hpp"

namespace farfold::python {
namespace {

void check(cudaError_t status, const char* action) {
  if (status == cudaSuccess) return;
  cudaGetLastError();
  std::ignore = Device::cuda(0);  // which says why if there is none, as after a fork
  throw Error(ErrorCode::device_failure,
              std::string("CUDA failed while ") + action + ": " + cudaGetErrorString(status));
}

/// Stream 0 and new events belong to the current device.
class DeviceScope {
 public:
  explicit DeviceScope(int device) : device_(device) {
    check(cudaGetDevice(&previous_), "reading the current device");
    if (previous_ != device) check(cudaSetDevice(device), "selecting a device");
  }
  DeviceScope(const DeviceScope&) = delete;
  DeviceScope& operator=(const DeviceScope&) = delete;
  ~DeviceScope() {
    if (previous_ != device_) cudaSetDevice(previous_);
  }

 private:
  int device_;
  int previous_ = 0;
};

cudaEvent_t make_event() {
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "making an event");
  return event;
}

}  // namespace

bool is_capturing(Queue queue) {
  if (queue.handle == 0) return false;
  const DeviceScope scope(queue.index);
  cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
  check(cudaStreamIsCapturing(queue.stream().handle(), &status), "querying a stream");
  return status != cudaStreamCaptureStatusNone;
}

void wait_for(Queue waiter, Queue producer) {
  const DeviceScope scope(waiter.index);
  cudaEvent_t event = make_event();
  cudaError_t status = cudaEventRecord(event, producer.stream().handle());
  if (status == cudaSuccess) status = cudaStreamWaitEvent(waiter.stream().handle(), event, 0);
  cudaEventDestroy(event);
  check(status, "ordering two streams");
}

void synchronize(Queue queue) {
  const DeviceScope scope(queue.index);
  check(cudaStreamSynchronize(queue.stream().handle()), "waiting for a stream");
}

void copy_to_host(int device, void* to, const void* from, std::size_t bytes) {
  if (bytes == 0) return;
  if (device < 0) {
    std::memcpy(to, from, bytes);
    return;
  }
  const DeviceScope scope(device);
  check(cudaMemcpy(to, from, bytes, cudaMemcpyDefault), "copying to the host");
}

Turns::Turns(int device) {
  if (device < 0) return;
  const DeviceScope scope(device);
  last_call_ = make_event();
}

Turns::~Turns() {
  // The child of a fork has lost its devices.
  if (last_call_ == nullptr || Device::cuda_count() == 0) return;
  cudaEventSynchronize(last_call_);
  cudaEventDestroy(last_call_);
}

bool Turns::begin(Queue queue) {
  if (last_call_ == nullptr || is_capturing(queue)) return false;
  const DeviceScope scope(queue.index);
  check(cudaStreamWaitEvent(queue.stream().handle(), last_call_, 0), "awaiting the last call");
  return true;
}

void Turns::end(Queue queue) {
  const DeviceScope scope(queue.index);
  check(cudaEventRecord(last_call_, queue.stream().handle()), "recording a call");
}

}  // namespace farfold::python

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

cudaError_t order_through(cudaEvent_t event, StreamHandle waiter, StreamHandle producer) {
  const cudaError_t status = cudaEventRecord(event, to_stream(producer).handle());
  return status == cudaSuccess ? cudaStreamWaitEvent(to_stream(waiter).handle(), event, 0) : status;
}

}  // namespace

bool is_capturing(int device, StreamHandle stream) {
  if (stream == 0) return false;
  const DeviceScope scope(device);
  cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
  check(cudaStreamIsCapturing(to_stream(stream).handle(), &status), "querying a stream");
  return status != cudaStreamCaptureStatusNone;
}

void order_streams(int device, StreamHandle waiter, StreamHandle producer) {
  const DeviceScope scope(device);
  cudaEvent_t event = make_event();
  const cudaError_t status = order_through(event, waiter, producer);
  cudaEventDestroy(event);
  check(status, "ordering two streams");
}

void synchronize(int device, StreamHandle stream) {
  const DeviceScope scope(device);
  check(cudaStreamSynchronize(to_stream(stream).handle()), "waiting for a stream");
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

Turns::Turns(int device) : device_(device) {
  if (device < 0) return;
  const DeviceScope scope(device);
  last_call_ = make_event();
}

Turns::~Turns() {
  // The child of a fork has lost its devices.
  if (last_call_ == nullptr || Device::cuda_count() == 0) return;
  int previous = 0;
  if (unrecorded_ && cudaGetDevice(&previous) == cudaSuccess) {
    cudaSetDevice(device_);
    cudaEventRecord(last_call_, nullptr);
    cudaSetDevice(previous);
  }
  cudaEventSynchronize(last_call_);
  cudaEventDestroy(last_call_);
  if (ordering_ != nullptr) cudaEventDestroy(ordering_);
}

bool Turns::begin(StreamHandle stream) {
  if (last_call_ == nullptr || (stream == 0 && unrecorded_)) return false;
  if (is_capturing(device_, stream)) return false;
  if (unrecorded_) end(0);
  const DeviceScope scope(device_);
  check(cudaStreamWaitEvent(to_stream(stream).handle(), last_call_, 0), "awaiting the last call");
  unrecorded_ = stream == 0;
  return !unrecorded_;
}

void Turns::end(StreamHandle stream) {
  const DeviceScope scope(device_);
  check(cudaEventRecord(last_call_, to_stream(stream).handle()), "recording a call");
}

void Turns::order(StreamHandle waiter, StreamHandle producer) {
  const DeviceScope scope(device_);
  if (ordering_ == nullptr) ordering_ = make_event();
  check(order_through(ordering_, waiter, producer), "ordering two streams");
}

}  // namespace farfold::python

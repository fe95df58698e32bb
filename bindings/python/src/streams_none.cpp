// Without CUDA, `Device::cuda` throws `no_device`, and the host has no streams.

#include <cstring>

#include "streams.hpp"

namespace farfold::python {

bool is_capturing(int device, StreamHandle /*stream*/) {
  Device::cuda(device);
  return false;
}

void order_streams(int device, StreamHandle /*waiter*/, StreamHandle /*producer*/) {
  Device::cuda(device);
}

void synchronize(int device, StreamHandle /*stream*/) { Device::cuda(device); }

void copy_to_host(int /*device*/, void* to, const void* from, std::size_t bytes) {
  if (bytes != 0) std::memcpy(to, from, bytes);
}

Turns::Turns(int device) : device_(device) {}

Turns::~Turns() = default;

bool Turns::begin(StreamHandle /*stream*/) { return last_call_ != nullptr; }

void Turns::end(StreamHandle /*stream*/) {}

void Turns::order(StreamHandle /*waiter*/, StreamHandle /*producer*/) {}

}  // namespace farfold::python

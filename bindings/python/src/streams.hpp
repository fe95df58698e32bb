// What the bindings need of CUDA beside farfold. A stream is its handle as an integer.

#pragma once

#include <cstddef>
#include <cstdint>

#include "farfold/device.hpp"

struct CUevent_st;  // cudaEvent_t points to this

namespace farfold::python {

using StreamHandle = std::uintptr_t;

inline Stream to_stream(StreamHandle handle) {
  return reinterpret_cast<CUstream_st*>(handle);  // NOLINT(performance-no-int-to-ptr)
}

/// Whether a graph is capturing the stream's work.
bool is_capturing(int device, StreamHandle stream);
/// Makes later work on `waiter` wait for the work now on `producer`.
void order_streams(int device, StreamHandle waiter, StreamHandle producer);
void synchronize(int device, StreamHandle stream);
/// Copies finished data from a device, or from the host if `device` is -1.
void copy_to_host(int device, void* to, const void* from, std::size_t bytes);

/// Keeps the calls on one plan, which share its scratch memory, from overlapping on the device
/// when their streams differ. Work that a graph captures is left to the graph's owner.
class Turns {
 public:
  explicit Turns(int device);
  Turns(const Turns&) = delete;
  Turns& operator=(const Turns&) = delete;
  /// Waits for the last call.
  ~Turns();  // NOLINT(performance-trivially-destructible): not so with CUDA

  /// Makes `stream` wait for the last call. Returns whether `end` is due.
  bool begin(StreamHandle stream);
  void end(StreamHandle stream);
  /// As `order_streams`, without making an event.
  void order(StreamHandle waiter, StreamHandle producer);

  [[nodiscard]] int device() const noexcept { return device_; }

 private:
  int device_;
  CUevent_st* last_call_ = nullptr;
  [[maybe_unused]] CUevent_st* ordering_ = nullptr;
  /// The last call ran on stream 0, which is never destroyed. So its event can be recorded later.
  [[maybe_unused]] bool unrecorded_ = false;
};

}  // namespace farfold::python

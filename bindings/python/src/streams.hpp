// What the bindings need of CUDA beside farfold.

#pragma once

#include <cstddef>
#include <cstdint>

#include "farfold/device.hpp"

struct CUevent_st;  // cudaEvent_t points to this

namespace farfold::python {

/// Where a call runs: a CUDA ordinal or -1 for the host, and a stream's handle.
struct Queue {
  int index;
  std::uintptr_t handle;

  [[nodiscard]] Device device() const { return index < 0 ? Device::cpu() : Device::cuda(index); }
  [[nodiscard]] Stream stream() const {
    return reinterpret_cast<CUstream_st*>(handle);  // NOLINT(performance-no-int-to-ptr)
  }
};

/// Whether a graph is capturing the stream's work.
bool is_capturing(Queue queue);
/// Makes later work on `waiter` wait for the work now on `producer`.
void wait_for(Queue waiter, Queue producer);
void synchronize(Queue queue);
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

  /// Makes the stream wait for the last call. Returns whether `end` is due.
  bool begin(Queue queue);
  void end(Queue queue);

 private:
  CUevent_st* last_call_ = nullptr;
};

}  // namespace farfold::python

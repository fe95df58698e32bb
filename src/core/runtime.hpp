#pragma once

// All that the core asks of CUDA. A build without it links stand-ins that report no device.

#include <cstddef>
#include <memory>
#include <string_view>

#include "farfold/device.hpp"

struct CUevent_st;  // cudaEvent_t points to this

namespace farfold::detail::runtime {

using Event = std::shared_ptr<CUevent_st>;

struct Census {
  int devices;
  const char* why_none;
};

struct Place {
  int device = -1;  ///< -1 for the host
  bool managed = false;
  unsigned long long allocation = 0;  ///< of device memory: a number that the process never reuses
};

/// For the child of a fork, which cannot use CUDA if its parent has started it.
void enter_child() noexcept;
/// Whether this is such a child. It then has no devices, and must not release what it inherited.
bool is_inherited() noexcept;

Census census() noexcept;
Place locate(const void* pointer);
/// Makes `device` current, and returns the one that was.
int exchange_device(int device);
void restore_device(int device) noexcept;

// These act on the current device. `doing` is for the message of a failure.
std::size_t total_memory();
/// Null if the memory is not to be had.
void* allocate(std::size_t bytes);
void deallocate(void* pointer) noexcept;
/// Host memory that kernels reach through the same pointer.
std::shared_ptr<void> pin(std::size_t bytes, std::string_view what);
void copy(void* to, const void* from, std::size_t bytes, Stream stream,
          const char* doing = "copying memory");
void fill(void* to, int byte, std::size_t bytes, Stream stream);
void synchronize(Stream stream);
bool is_capturing(Stream stream);
/// Of the highest priority, and not ordered with the null stream.
std::shared_ptr<CUstream_st> make_urgent_stream();
Event make_event();
void record(const Event& event, Stream stream, const char* doing);
void synchronize(const Event& event, const char* doing);
/// Makes the next work of `second` follow all that `first` holds now.
void order(Stream first, Stream second, const Event& event);

}  // namespace farfold::detail::runtime

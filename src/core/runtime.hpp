#pragma once

// All that the core asks of CUDA. A build without it links stand-ins that report no device.

#include <cstddef>

#include "farfold/device.hpp"

namespace farfold::detail::runtime {

struct Census {
  int devices;
  const char* why_none;
};

struct Place {
  int device = -1;  ///< -1 for the host
  bool managed = false;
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

// These act on the current device.
std::size_t total_memory();
/// Null if the memory is not to be had.
void* allocate(std::size_t bytes);
void deallocate(void* pointer) noexcept;
void copy(void* to, const void* from, std::size_t bytes, Stream stream);
void fill(void* to, int byte, std::size_t bytes, Stream stream);
void synchronize(Stream stream);
bool is_capturing(Stream stream);

}  // namespace farfold::detail::runtime

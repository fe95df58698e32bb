#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include "core/memory.hpp"

namespace farfold::test {

/// Counts what passes through it, and fails one allocation on request.
class CountingAllocator : public Allocator {
 public:
  /// Takes memory from `device`, which has no allocator of its own.
  explicit CountingAllocator(Device device) : device_(std::move(device)) {}

  void* allocate(std::size_t bytes) override {
    if (calls++ == failing_call) return nullptr;
    void* pointer = detail::allocate(device_, bytes, "a test");
    live_bytes += bytes;
    return pointer;
  }

  void deallocate(void* pointer, std::size_t bytes) noexcept override {
    live_bytes -= bytes;
    detail::deallocate(device_, pointer, bytes);
  }

  std::int64_t calls = 0;
  std::int64_t failing_call = -1;
  std::size_t live_bytes = 0;

 private:
  Device device_;
};

}  // namespace farfold::test

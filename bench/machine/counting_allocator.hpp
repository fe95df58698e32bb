#pragma once

#include <memory>
#include <unordered_map>

#include "machine/machine.hpp"

namespace farfold::bench {

/// Allocates from a machine, which it borrows, and remembers the most that was ever in use.
class CountingAllocator final : public Allocator {
 public:
  explicit CountingAllocator(Machine& machine) : machine_(machine) {}

  void* allocate(std::size_t bytes) override;
  void deallocate(void* pointer, std::size_t bytes) noexcept override;

  [[nodiscard]] std::size_t peak_bytes() const { return peak_bytes_; }

 private:
  Machine& machine_;
  std::unordered_map<void*, std::shared_ptr<void>> blocks_;
  std::size_t bytes_ = 0;
  std::size_t peak_bytes_ = 0;
};

}  // namespace farfold::bench

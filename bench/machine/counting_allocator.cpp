#include "machine/counting_allocator.hpp"

#include <algorithm>

#include "farfold/error.hpp"

namespace farfold::bench {

void* CountingAllocator::allocate(std::size_t bytes) {
  try {
    const std::shared_ptr<void> block = machine_.allocate(bytes);
    blocks_.emplace(block.get(), block);
    bytes_ += bytes;
    peak_bytes_ = std::max(peak_bytes_, bytes_);
    return block.get();
  } catch (const Error& error) {
    if (error.code() != ErrorCode::out_of_memory) throw;
    return nullptr;  // the library's error names what the block was for
  }
}

void CountingAllocator::deallocate(void* pointer, std::size_t bytes) noexcept {
  blocks_.erase(pointer);
  bytes_ -= bytes;
}

}  // namespace farfold::bench

#include "core/large_array.hpp"

#include <sys/mman.h>

#include <memory>

#include "core/memory_reserve.hpp"

namespace farfold::detail {

void* allocate_untouched(std::size_t bytes) {
  constexpr std::size_t huge_page = std::size_t{1} << 21;
  void* memory = std::calloc(bytes, 1);
  if (memory == nullptr && release_memory_reserve()) memory = std::calloc(bytes, 1);
  if (memory == nullptr) throw std::bad_alloc();
  if (void* first = memory; std::align(huge_page, huge_page, first, bytes) != nullptr) {
    madvise(first, bytes / huge_page * huge_page, MADV_HUGEPAGE);  // only a hint
  }
  return memory;
}

}  // namespace farfold::detail

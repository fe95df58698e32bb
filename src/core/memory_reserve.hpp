#pragma once

// Memory that is only kept for reuse, which an allocation frees before it fails.

namespace farfold::detail {

/// `release` frees that memory, on any thread, and says whether there was any.
void set_memory_reserve(bool (*release)()) noexcept;
bool release_memory_reserve();

}  // namespace farfold::detail

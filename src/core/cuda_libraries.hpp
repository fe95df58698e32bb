#pragma once

// NVRTC and cuBLAS are opened at their first use. So a build with CUDA loads on a machine without
// them, and only the `gemv` methods wait for cuBLAS to load.

#include <cstdint>

namespace farfold::detail {

enum class CudaLibrary : std::uint8_t { nvrtc, cublas };

/// Why NVRTC cannot be opened, or null if it can.
const char* why_no_nvrtc() noexcept;

/// Fails with `no_device` if the library or the function is not to be had.
void* find_function(CudaLibrary library, const char* name);

}  // namespace farfold::detail

// In two steps, since cuBLAS's names are macros.
#define FARFOLD_QUOTED(name) #name
#define FARFOLD_FROM(library, function)                                     \
  reinterpret_cast<decltype(&(function))>(::farfold::detail::find_function( \
      ::farfold::detail::CudaLibrary::library, FARFOLD_QUOTED(function)))

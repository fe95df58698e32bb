#include "core/cuda_libraries.hpp"

#include <cuda_runtime_api.h>
#include <dlfcn.h>

#include <filesystem>
#include <string>

#include "core/fail.hpp"

namespace farfold::detail {
namespace {

/// Never closed, nor destroyed: a daemon thread may be in the library at exit.
struct Opened {
  void* handle;
  std::string why_not;
};

std::string major_version() { return std::to_string(CUDART_VERSION / 1000); }

Opened open_file(const std::string& file) {
  if (void* const handle = dlopen(file.c_str(), RTLD_LAZY)) return {handle, {}};
  return {nullptr, std::string(dlerror()) + ". Install the libraries of CUDA " + major_version() +
                       ", as `pip install 'farfold[cuda]'` does, or name their folder in "
                       "LD_LIBRARY_PATH"};
}

/// NVRTC opens its builtins by name, and looks in no RUNPATH of ours. So they are opened here.
Opened open_nvrtc() {
  Opened nvrtc = open_file("libnvrtc.so." + major_version());
  if (nvrtc.handle == nullptr) return nvrtc;
  void* const version = dlsym(nvrtc.handle, "nvrtcVersion");
  Dl_info place{};
  if (dladdr(version, &place) == 0) return {nullptr, "libnvrtc lacks nvrtcVersion"};
  int major = 0;
  int minor = 0;
  reinterpret_cast<int (*)(int*, int*)>(version)(&major, &minor);
  const Opened builtins =
      open_file(std::filesystem::path(place.dli_fname)
                    .replace_filename("libnvrtc-builtins.so." + std::to_string(major) + "." +
                                      std::to_string(minor)));
  return builtins.handle == nullptr ? builtins : nvrtc;
}

const Opened& opened(CudaLibrary library) {
  if (library == CudaLibrary::nvrtc) {
    static const Opened& nvrtc = *new Opened(open_nvrtc());
    return nvrtc;
  }
  static const Opened& cublas = *new Opened(open_file("libcublas.so." + major_version()));
  return cublas;
}

}  // namespace

const char* why_no_nvrtc() noexcept {
  const Opened& nvrtc = opened(CudaLibrary::nvrtc);
  return nvrtc.handle == nullptr ? nvrtc.why_not.c_str() : nullptr;
}

void* find_function(CudaLibrary library, const char* name) {
  const auto& [handle, why_not] = opened(library);
  if (handle == nullptr) fail(ErrorCode::no_device, why_not);
  void* const function = dlsym(handle, name);
  if (function == nullptr) fail(ErrorCode::no_device, "CUDA's libraries are too old: ", dlerror());
  return function;
}

}  // namespace farfold::detail

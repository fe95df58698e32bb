#pragma once

// Raw memory on the host and on CUDA devices, behind one interface.

#include <cstddef>
#include <string_view>

#include "farfold/device.hpp"

namespace farfold::detail {

/// Returns `bytes` > 0 on `device`, aligned to 64 bytes. `what` names their use in an error.
void* allocate(const Device& device, std::size_t bytes, std::string_view what);
void deallocate(const Device& device, void* pointer, std::size_t bytes) noexcept;

/// Throws `out_of_memory` at once if `bytes` exceed all that `device` has. Call it before long
/// work whose result would not fit. A double cannot wrap around.
void require_capacity(const Device& device, double bytes, std::string_view what);

/// The device whose memory `pointer` is in. Managed memory counts as its device's, and pinned
/// memory as the host's. This never initialises CUDA.
Device device_of(const void* pointer);

/// Throws `wrong_memory`, naming `argument`, unless `device` can work on `pointer` in place.
/// Managed memory suits every device.
void require_on(const Device& device, const void* pointer, std::string_view argument);

/// Copies between any two places, in the order of `stream`, and waits. `device` owns the stream,
/// and is the CPU only if both places are host memory.
void copy_bytes(const Device& device, void* to, const void* from, std::size_t bytes,
                Stream stream = {});

/// Sets bytes on `device` in the order of `stream`, without waiting.
void fill_bytes(const Device& device, void* to, int byte, std::size_t bytes, Stream stream = {});

/// Waits for `stream`. Does nothing on the CPU.
void synchronize(const Device& device, Stream stream = {});

/// Whether a CUDA graph captures `stream`, which a wait would spoil. The device is current.
bool is_capturing(const Device& device, Stream stream);

/// Makes a CUDA device current for a scope. Does nothing for the CPU.
class DeviceScope {
 public:
  explicit DeviceScope(const Device& device);
  DeviceScope(const DeviceScope&) = delete;
  DeviceScope& operator=(const DeviceScope&) = delete;
  ~DeviceScope();

 private:
  int previous_ = -1;
};

}  // namespace farfold::detail

#include "core/memory.hpp"

#include <unistd.h>

#include <atomic>
#include <cstring>
#include <new>

#include "core/fail.hpp"
#include "core/memory_reserve.hpp"
#include "core/runtime.hpp"

namespace farfold::detail {
namespace {

constexpr std::align_val_t host_alignment{64};
constexpr double megabyte = 1e6;

std::atomic<bool (*)()> reserve = +[] { return false; };

double host_memory() {
  return static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE));
}

void* try_allocate(const Device& device, std::size_t bytes) {
  const DeviceScope scope(device);
  if (device.allocator()) {
    try {
      return device.allocator()->allocate(bytes);
    } catch (const std::bad_alloc&) {
      return nullptr;
    }
  }
  if (device.is_cuda()) return runtime::allocate(bytes);
  // An overcommitting kernel would grant more than it has, and kill the process later.
  if (static_cast<double>(bytes) > host_memory()) return nullptr;
  return ::operator new(bytes, host_alignment, std::nothrow);
}

}  // namespace

void set_memory_reserve(bool (*release)()) noexcept { reserve = release; }

bool release_memory_reserve() { return reserve.load()(); }

void* allocate(const Device& device, std::size_t bytes, std::string_view what) {
  void* pointer = try_allocate(device, bytes);
  if (pointer == nullptr && release_memory_reserve()) pointer = try_allocate(device, bytes);
  if (pointer == nullptr) {
    fail(ErrorCode::out_of_memory, "out of memory on ", device.name(), ": ", bytes,
         " bytes are not to be had for ", what);
  }
  return pointer;
}

void deallocate(const Device& device, void* pointer, std::size_t bytes) noexcept {
  if (device.allocator()) {
    device.allocator()->deallocate(pointer, bytes);
  } else if (device.is_cuda()) {
    runtime::deallocate(pointer);
  } else {
    ::operator delete(pointer, host_alignment);
  }
}

void require_capacity(const Device& device, double bytes, std::string_view what) {
  const DeviceScope scope(device);
  const double capacity =
      device.is_cuda() ? static_cast<double>(runtime::total_memory()) : host_memory();
  if (bytes > capacity) {
    fail(ErrorCode::out_of_memory, "out of memory on ", device.name(), ": ", what, " would take ",
         bytes / megabyte, " MB of its ", capacity / megabyte, " MB");
  }
}

Device device_of(const void* pointer) {
  const int index = runtime::locate(pointer).device;
  return index < 0 ? Device::cpu() : Device::cuda(index);
}

void require_on(const Device& device, const void* pointer, std::string_view argument) {
  const runtime::Place place = runtime::locate(pointer);
  if (place.managed || place.device == device.index()) return;
  const DeviceScope scope(device);  // a device that is lost would be the cause
  const auto describe = [](int index) {
    return index < 0 ? "host memory" : "device memory of cuda:" + std::to_string(index);
  };
  fail(ErrorCode::wrong_memory, argument, " (", pointer, ") is in ", describe(place.device),
       ", where ", describe(device.index()), " is due");
}

void copy_bytes(const Device& device, void* to, const void* from, std::size_t bytes,
                Stream stream) {
  if (bytes == 0) return;
  if (!device.is_cuda()) {
    std::memcpy(to, from, bytes);
    return;
  }
  const DeviceScope scope(device);
  runtime::copy(to, from, bytes, stream);
  runtime::synchronize(stream);
}

void fill_bytes(const Device& device, void* to, int byte, std::size_t bytes, Stream stream) {
  if (bytes == 0) return;
  if (!device.is_cuda()) {
    std::memset(to, byte, bytes);
    return;
  }
  const DeviceScope scope(device);
  runtime::fill(to, byte, bytes, stream);
}

void synchronize(const Device& device, Stream stream) {
  if (!device.is_cuda()) return;
  const DeviceScope scope(device);
  runtime::synchronize(stream);
}

bool is_capturing(const Device& device, Stream stream) {
  return device.is_cuda() && runtime::is_capturing(stream);
}

DeviceScope::DeviceScope(const Device& device) {
  if (!device.is_cuda()) return;
  const int previous = runtime::exchange_device(device.index());
  if (previous != device.index()) previous_ = previous;
}

DeviceScope::~DeviceScope() {
  if (previous_ >= 0) runtime::restore_device(previous_);
}

}  // namespace farfold::detail

#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "core/memory.hpp"

namespace farfold::detail {

/// An owned, uninitialised array on one device.
template <class T>
class Buffer {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  Buffer() = default;

  /// `what` names the array if there is no room for it.
  Buffer(const Device& device, std::size_t size, std::string_view what)
      : data_(size == 0 ? nullptr : static_cast<T*>(allocate(device, size * sizeof(T), what)),
              Release{device, size}) {}

  /// A copy of the host array `values`. Waits for `stream`.
  Buffer(const Device& device, std::span<const T> values, std::string_view what, Stream stream = {})
      : Buffer(device, values.size(), what) {
    copy_bytes(device, data(), values.data(), values.size_bytes(), stream);
  }

  [[nodiscard]] T* data() noexcept { return data_.get(); }
  [[nodiscard]] const T* data() const noexcept { return data_.get(); }
  [[nodiscard]] std::size_t size() const noexcept { return data_ ? data_.get_deleter().size : 0; }
  [[nodiscard]] std::size_t bytes() const noexcept { return size() * sizeof(T); }
  [[nodiscard]] const Device& device() const noexcept { return data_.get_deleter().device; }

  /// Waits for `stream`.
  [[nodiscard]] std::vector<T> to_host(Stream stream = {}) const {
    std::vector<T> values(size());
    copy_bytes(device(), values.data(), data(), bytes(), stream);
    return values;
  }

 private:
  struct Release {
    Device device;
    std::size_t size;

    void operator()(T* data) const noexcept { deallocate(device, data, size * sizeof(T)); }
  };

  std::unique_ptr<T, Release> data_{nullptr, Release{Device::cpu(), 0}};
};

}  // namespace farfold::detail

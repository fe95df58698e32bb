#pragma once

#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

#include "core/buffer.hpp"

namespace farfold::detail {

/// Replaces a scratch array that is too short. If that fails, the old one stays.
template <class T>
void reserve(Buffer<T>& array, const Device& device, std::int64_t size, std::string_view what) {
  if (static_cast<std::size_t>(size) <= array.size()) return;
  // Moving points ask for a little more now and then.
  array = {device, static_cast<std::size_t>(array.size() == 0 ? size : size + size / 16), what};
}

/// A scratch array that may grow while enqueued work, or a graph, holds its address.
template <class T>
class Scratch {
 public:
  /// The array so far stays alive until `drop_outgrown`.
  T* grow(const Device& device, std::int64_t size, std::string_view what) {
    if (static_cast<std::size_t>(size) > array_.size()) {
      outgrown_.reserve(outgrown_.size() + 1);
      outgrown_.push_back(std::exchange(array_, {device, static_cast<std::size_t>(size), what}));
    }
    return array_.data();
  }

  [[nodiscard]] std::int64_t size() const noexcept { return std::ssize(array_); }
  [[nodiscard]] const T* data() const noexcept { return array_.data(); }

  /// These two are for when no work is pending.
  void reserve(const Device& device, std::int64_t size, std::string_view what) {
    detail::reserve(array_, device, size, what);
  }
  void drop_outgrown() noexcept { outgrown_.clear(); }

 private:
  Buffer<T> array_;
  std::vector<Buffer<T>> outgrown_;
};

}  // namespace farfold::detail

#pragma once

#include <span>
#include <vector>

#include "core/buffer.hpp"
#include "farfold/array_view.hpp"

namespace farfold::test {

/// A copy of `values` on `device`. It converts to the library's views.
template <class T>
detail::Buffer<T> copy_to(const Device& device, const std::vector<T>& values) {
  return {device, values, "a test"};
}

/// A copy on the host of an array on `device`.
template <class T>
std::vector<T> copy_from(const Device& device, std::span<const T> values) {
  std::vector<T> copy(values.size());
  detail::copy_bytes(device, copy.data(), values.data(), values.size_bytes());
  return copy;
}

template <class To, class From>
std::vector<To> converted(const std::vector<From>& values) {
  return {values.begin(), values.end()};
}

}  // namespace farfold::test

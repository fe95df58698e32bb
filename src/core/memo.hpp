#pragma once

#include <algorithm>
#include <cstddef>
#include <list>
#include <optional>
#include <ranges>
#include <string>
#include <type_traits>
#include <utility>

namespace farfold::detail {

/// Appends the bytes of a scalar, or of a `Period`, an optional or a range of such values.
template <class T>
void add_to_key(std::string& key, const T& part) {
  if constexpr (std::is_scalar_v<T>) {
    // NOLINTNEXTLINE(bugprone-sizeof-expression): an address stands for its object
    key.append(reinterpret_cast<const char*>(&part), sizeof part);
  } else if constexpr (std::ranges::range<T>) {
    add_to_key(key, std::ranges::size(part));
    if constexpr (std::is_same_v<T, std::string>) {
      key += part;
    } else {
      for (const auto& each : part) add_to_key(key, each);
    }
  } else if constexpr (requires { part.vectors(); }) {
    add_to_key(key, part.is_lengths());
    add_to_key(key, part.vectors());
  } else {
    add_to_key(key, part.has_value());
    if (part) add_to_key(key, *part);
  }
}

/// Parts of the same types give the same key only if they are equal.
template <class... Parts>
std::string key_of(const Parts&... parts) {
  std::string key;
  (add_to_key(key, parts), ...);
  return key;
}

/// The most recently used values of a function. It is for one thread at a time.
template <class Value>
class Memo {
 public:
  explicit Memo(std::size_t capacity) : capacity_(capacity) {}

  /// `key` holds all that `make()` depends on.
  template <class Make>
  Value get(std::string key, const Make& make) {
    if (const auto known = std::ranges::find(items_, key, &Item::first); known != items_.end()) {
      items_.splice(items_.begin(), items_, known);
    } else {
      if (items_.size() == capacity_) drop_oldest();
      items_.emplace_front(std::move(key), make());
    }
    return items_.front().second;
  }

  void drop_oldest() noexcept { items_.pop_back(); }
  [[nodiscard]] std::size_t size() const noexcept { return items_.size(); }

  /// With `bytes_of(value)` for what a value owns.
  template <class BytesOf>
  [[nodiscard]] std::size_t bytes(const BytesOf& bytes_of) const {
    std::size_t sum = 0;
    for (const auto& [key, value] : items_) sum += sizeof(Item) + key.capacity() + bytes_of(value);
    return sum;
  }

 private:
  using Item = std::pair<std::string, Value>;

  std::size_t capacity_;
  std::list<Item> items_;
};

}  // namespace farfold::detail

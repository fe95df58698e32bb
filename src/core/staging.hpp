#pragma once

// Copies between pageable host memory and a CUDA device. They pass in chunks through a ring of
// pinned memory, so the host's threads pack or unpack one chunk while the others travel.

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>

#include "core/side_stream.hpp"

namespace farfold::detail {

class Staging {
 public:
  /// `count` items of `item_bytes` each. No item is longer than a megabyte.
  struct Items {
    std::int64_t count;
    std::size_t item_bytes;
  };
  /// Handles `count` items from `first` on, which lie packed in `chunk`. Several threads call it at
  /// once, and it must not throw.
  using Visit = std::function<void(std::int64_t first, std::int64_t count, std::byte* chunk)>;

  /// For a CUDA device, which is current in all calls.
  explicit Staging(const Device& device);

  /// Sends what `pack` writes. It runs beside the work that `consumer` holds now, which must not
  /// use `to`, and before that stream's next work. On return the host's arrays are free again.
  void upload(void* to, Items items, const Visit& pack, Stream consumer);

  /// Hands `unpack` the items at `from`, after all that `producer` holds now. Waits.
  void download(const void* from, Items items, const Visit& unpack, Stream producer);

 private:
  static constexpr int ring_chunks = 4;

  [[nodiscard]] std::byte* place(std::int64_t chunk) const;
  /// The chunk's place, once the last copy from or to it is done.
  [[nodiscard]] std::byte* await(std::int64_t chunk) const;
  void copy(std::int64_t chunk, void* to, const void* from, std::size_t bytes) const;

  SideStream copies_;
  std::shared_ptr<void> ring_;
  std::array<runtime::Event, ring_chunks> arrived_;
};

}  // namespace farfold::detail

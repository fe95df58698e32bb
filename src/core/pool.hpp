#pragma once

#include <cstddef>
#include <memory>
#include <mutex>
#include <vector>

#include "farfold/device.hpp"

namespace farfold::detail {

/// Keeps freed blocks for work that recurs with nearly the same sizes. It is thread-safe. A block
/// may be handed out again at once, so free it only when the device is done with it.
class Pool final : public Allocator, public std::enable_shared_from_this<Pool> {
 public:
  explicit Pool(Device upstream);
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;
  ~Pool() override;

  /// The upstream device, with this pool for its allocator.
  [[nodiscard]] Device device();

  void* allocate(std::size_t bytes) override;
  void deallocate(void* pointer, std::size_t bytes) noexcept override;

  struct Bytes {
    std::size_t in_use = 0, idle = 0;
  };
  [[nodiscard]] Bytes bytes();

  /// Ends one round of that work, and returns the blocks that recent rounds had no use for.
  void end_round() noexcept;
  /// Returns the blocks that have been idle for at least `rounds`.
  void release_idle(int rounds = 0) noexcept;
  /// Returns the largest idle blocks, until the others take at most `bytes`.
  void cut_idle_to(std::size_t bytes) noexcept;
  /// Keeps no more blocks, for when that work is over. Some may still be in use.
  void close() noexcept;

 private:
  struct Block {
    void* pointer;
    std::size_t bytes;
    int idle_rounds;  ///< -1 while in use
  };

  void* try_upstream(std::size_t bytes);

  Device upstream_;
  std::recursive_mutex mutex_;
  std::vector<Block> blocks_;
  bool closed_ = false;
};

}  // namespace farfold::detail

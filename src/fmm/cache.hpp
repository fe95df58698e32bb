#pragma once

// What `evaluate` keeps between calls. All of it is memory, or values of pure functions, so no
// result depends on it.

#include <cstddef>
#include <cstdint>
#include <memory>

#include "core/memo.hpp"
#include "core/pool.hpp"
#include "fmm/geometry/tree_memo.hpp"
#include "fmm/setup.hpp"

namespace farfold::detail {

/// The cache's part for one device. A call takes it out of the cache, and so needs no lock and
/// shares no memory with another stream. Calls at the same time have one each.
class Store {
 public:
  explicit Store(const Device& device) : upstream_(device), pool_(std::make_shared<Pool>(device)) {}

  /// The most recently used one of the device, or a new one.
  static std::unique_ptr<Store> take(const Device& device);
  /// The device must be done with its memory.
  static void put_back(std::unique_ptr<Store> store);

  /// It allocates from this store and remembers in it, and must not outlive the call.
  [[nodiscard]] std::shared_ptr<const Setup> setup(const Kernel& kernel, const FmmOptions& options,
                                                   bool is_float, bool is_derivative);
  /// The host, with memory that is kept too: fresh pages would cost a batch more than its planning.
  [[nodiscard]] Device host() const { return host_pool_->device(); }
  [[nodiscard]] TreeMemo& trees() noexcept { return trees_; }
  /// As `Pool::end_round`.
  void end_round() noexcept {
    pool_->end_round();
    host_pool_->end_round();
  }
  [[nodiscard]] std::size_t bytes() const;

 private:
  /// Apart from working memory.
  [[nodiscard]] std::size_t kept_bytes() const;
  void shrink_to(std::size_t most);

  Device upstream_;
  std::shared_ptr<Pool> pool_;
  std::shared_ptr<Pool> host_pool_ = std::make_shared<Pool>(Device::cpu());
  AccuracyMemo accuracy_;
  TreeMemo trees_;
  Memo<std::shared_ptr<const Setup>> setups_{32};
  std::uint64_t clearings_ = 0;  ///< of the cache, when it was taken
};

}  // namespace farfold::detail

#pragma once

#include <memory>
#include <mutex>
#include <utility>

#include "core/pool.hpp"

namespace farfold::detail {

/// A solver's `Pool`. Trees that it shares with other solvers may outlive it, and go back to the
/// pool from their threads.
class SharedPool {
 public:
  explicit SharedPool(const Device& upstream)
      : state_(std::make_shared<State>(upstream)),
        device_(upstream.is_cuda() ? Device::cuda(upstream.index(), state_) : Device::cpu(state_)) {
  }
  SharedPool(const SharedPool&) = delete;
  SharedPool& operator=(const SharedPool&) = delete;

  ~SharedPool() {
    const std::scoped_lock lock(state_->mutex);
    state_->abandoned = true;
    state_->pool.release_idle(0);
  }

  /// The upstream device, with the pool for its allocator.
  [[nodiscard]] const Device& device() const noexcept { return device_; }

  void end_round() noexcept {
    const std::scoped_lock lock(state_->mutex);
    state_->pool.end_round();
  }

  void release_idle() noexcept {
    const std::scoped_lock lock(state_->mutex);
    state_->pool.release_idle(0);
  }

 private:
  struct State final : Allocator {
    explicit State(Device upstream) : pool(std::move(upstream)) {}

    void* allocate(std::size_t bytes) override {
      const std::scoped_lock lock(mutex);
      return pool.allocate(bytes);
    }

    void deallocate(void* pointer, std::size_t bytes) noexcept override {
      const std::scoped_lock lock(mutex);
      pool.deallocate(pointer, bytes);
      if (abandoned) pool.release_idle(0);
    }

    std::mutex mutex;
    Pool pool;
    bool abandoned = false;
  };

  std::shared_ptr<State> state_;
  Device device_;
};

}  // namespace farfold::detail

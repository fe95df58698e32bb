// The lock of a plan.

#pragma once

#include <cstdint>
#include <future>
#include <map>
#include <thread>
#include <utility>

#include "gil.hpp"

namespace farfold::python {

/// Gives callers their turns in the order they came: with a mutex, a thread that calls in a loop
/// would starve the others. The GIL guards its state, and a caller gives that up while it waits.
class Lock {
 public:
  Lock() = default;
  Lock(const Lock&) = delete;
  Lock& operator=(const Lock&) = delete;

  /// Refuses a turn that would never come.
  void lock() {
    if (held_ && forks_before_ != forks) {
      throw Error(ErrorCode::unsupported,
                  "the plan was in a call when this process was forked: make another");
    }
    if (holder_ == std::this_thread::get_id()) {
      throw Error(ErrorCode::unsupported,
                  "the plan is in a call on this thread, so a signal's handler or a kernel's "
                  "function cannot use it");
    }
    wait_for_turn();
    holder_ = std::this_thread::get_id();
    forks_before_ = forks;
  }

  /// Does nothing if this thread has given up its turn already.
  void unlock() {
    if (holder_ != std::this_thread::get_id()) return;
    holder_ = {};
    held_ = !waiting_.empty();
    if (held_) waiting_.extract(waiting_.begin()).mapped().set_value();
  }

  /// For the child of a fork.
  static void count_fork() { ++forks; }

 private:
  void wait_for_turn() {
    const std::uint64_t ticket = tickets_++;
    while (std::exchange(held_, true)) {
      const std::future<void> turn = waiting_[ticket].get_future();
      {
        const WithoutGil released;
        turn.wait_for(signal_interval);
      }
      // Out of the queue, since a signal's handler may raise, or call this plan itself.
      if (waiting_.erase(ticket) == 0) return;
      if (or_sleep(PyErr_CheckSignals) != 0) throw nb::python_error();
    }
  }

  static inline int forks = 0;

  int forks_before_ = 0;  ///< the last turn
  std::thread::id holder_;
  bool held_ = false;
  std::uint64_t tickets_ = 0;
  std::map<std::uint64_t, std::promise<void>> waiting_;
};

}  // namespace farfold::python

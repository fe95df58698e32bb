// The lock of a plan, which the package and the extension share.

#pragma once

#include <chrono>
#include <cstdint>
#include <future>
#include <map>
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

  void lock() {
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

  void unlock() {
    held_ = !waiting_.empty();
    if (held_) waiting_.extract(waiting_.begin()).mapped().set_value();
  }

 private:
  static constexpr std::chrono::milliseconds signal_interval{100};

  bool held_ = false;
  std::uint64_t tickets_ = 0;
  std::map<std::uint64_t, std::promise<void>> waiting_;
};

}  // namespace farfold::python

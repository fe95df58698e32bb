#pragma once

#include <chrono>
#include <string_view>

#include "farfold/detail/interrupt_hook.hpp"

namespace farfold {

/// Leaves a call whose `ProgressHook` threw, and holds that exception as its `cause`.
using Interrupted = detail::Interrupted;

/// While it lives, the long calls of the thread that made it report to it. Of several, the latest
/// serves.
class ProgressHook : detail::InterruptHook {
 public:
  /// `report` is called once an `interval` at most, and first after one has passed.
  explicit ProgressHook(std::chrono::nanoseconds interval = std::chrono::milliseconds(100))
      : interval_(interval) {}

 private:
  using Clock = std::chrono::steady_clock;

  /// Called on that thread, while the call's other threads may be running. It may throw to stop the
  /// call, which leaves its plan as any error does, and is then not called again.
  ///
  /// `phase` is "operators", "compiling", "direct sums", "near field" or "far field", or empty
  /// between them. `share` rises from 0 toward 1 within a phase, and a phase may come again.
  virtual void report(std::string_view phase, double share) = 0;

  void poll() final {
    if (Clock::now() < due_) return;
    report(progress().phase, progress().done);
    due_ = Clock::now() + interval_;
  }

  std::chrono::nanoseconds interval_;
  Clock::time_point due_ = Clock::now() + interval_;
};

}  // namespace farfold

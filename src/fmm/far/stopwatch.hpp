#pragma once

#include <chrono>
#include <utility>

#include "core/memory.hpp"
#include "farfold/fmm.hpp"

namespace farfold::detail {

/// Times the stages of an `apply`, if its caller asked for that.
class Stopwatch {
 public:
  Stopwatch(const Device& device, Stream stream, StageSeconds* seconds)
      : device_(device), stream_(stream), seconds_(seconds) {
    if (seconds_ != nullptr) last_ = now();
  }

  /// Adds the time since the last call to a stage.
  void finish(double StageSeconds::* stage) {
    if (seconds_ == nullptr) return;
    const Clock::time_point start = std::exchange(last_, now());
    seconds_->*stage += std::chrono::duration<double>(last_ - start).count();
  }

 private:
  using Clock = std::chrono::steady_clock;

  [[nodiscard]] Clock::time_point now() const {
    synchronize(device_, stream_);
    return Clock::now();
  }

  const Device& device_;
  Stream stream_;
  StageSeconds* seconds_;
  Clock::time_point last_;
};

}  // namespace farfold::detail

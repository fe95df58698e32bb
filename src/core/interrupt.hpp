#pragma once

// Where long work polls the calling thread's `InterruptHook`, and tells it how far it is. Without
// one, none of this does a thing.

#include <atomic>
#include <cstdint>
#include <mutex>
#include <thread>

#include "farfold/detail/interrupt_hook.hpp"

namespace farfold::detail {

/// Long work calls this at least a few times a second, where it may be left by an exception.
/// @throws Interrupted from the first time that the hook throws.
void check_interrupt();

/// The same for a parallel region, which no exception may leave. Once it's true, the calling thread
/// skips through the rest of a dynamic schedule. `check_interrupt` must follow the region.
bool is_interrupted() noexcept;

/// The rest of its scope is a phase that the hook reports. Another may interrupt it.
class ProgressPhase {
 public:
  /// Each `parallel_for` counts as `loop_share` of what is left of the part that it runs in. Below
  /// 1, that suits any number of loops.
  explicit ProgressPhase(const char* name, double loop_share = 1) noexcept;
  ProgressPhase(const ProgressPhase&) = delete;
  ProgressPhase& operator=(const ProgressPhase&) = delete;
  ~ProgressPhase();

 private:
  InterruptHook* hook_;
  Progress outer_;
};

/// The rest of its scope is some of the phase, or of the part around it.
class ProgressPart {
 public:
  /// `count` of `total` equal steps, from `first` on.
  ProgressPart(std::int64_t first, std::int64_t count, std::int64_t total) noexcept;
  /// A parallel loop.
  ProgressPart() noexcept;
  ProgressPart(const ProgressPart&) = delete;
  ProgressPart& operator=(const ProgressPart&) = delete;
  ~ProgressPart();

 private:
  Progress* progress_;
  double outer_low_ = 0, outer_high_ = 0;
};

/// The calling thread's hook, as a team of threads shares it.
class InterruptState {
 public:
  InterruptState() noexcept;

  /// While it lives, a worker's polls see whether the calling thread's have stopped the work.
  class Member {
   public:
    explicit Member(InterruptState& team) noexcept;
    Member(const Member&) = delete;
    Member& operator=(const Member&) = delete;
    /// The calling thread goes on polling here until the workers have left.
    ~Member();

   private:
    InterruptState& team_;
    bool is_worker_;
  };

 private:
  InterruptHook* hook_;
  std::atomic<int> workers_ = 0;
};

/// For a cache that is filled by long work. Waiting for it can be interrupted, and a call from the
/// holder's own hook is refused, where it would wait for itself.
class InterruptibleMutex {
 public:
  void lock();
  void unlock() noexcept;

 private:
  std::timed_mutex mutex_;
  std::atomic<std::thread::id> holder_;
};

}  // namespace farfold::detail

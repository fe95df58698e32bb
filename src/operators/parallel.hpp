#pragma once

#include <atomic>
#include <exception>
#include <mutex>

#include "core/interrupt.hpp"

namespace farfold::detail {

/// Calls `task(i)` for 0 <= i < count on OpenMP's threads. If tasks throw, the exception of the
/// lowest i is rethrown, so that the error does not depend on the thread count. It polls for
/// an interrupt between tasks, and long tasks do so themselves, on any thread. It counts as
/// progress of the `ProgressPhase` that it runs in.
template <class Task>
void parallel_for(int count, const Task& task) {
  std::atomic<int> first_failed = count;
  std::exception_ptr failure;
  std::mutex mutex;
  InterruptState team;
  const ProgressPart loop;
#pragma omp parallel if (count > 1)
  {
    const InterruptState::Member member(team);
#pragma omp for schedule(dynamic) nowait
    for (int i = 0; i < count; ++i) {
      if (i > first_failed) continue;
      try {
        const ProgressPart part(i, 1, count);
        check_interrupt();
        task(i);
      } catch (...) {
        const std::scoped_lock lock(mutex);
        if (i < first_failed) {
          first_failed = i;
          failure = std::current_exception();
        }
      }
    }
  }
  check_interrupt();
  if (failure) std::rethrow_exception(failure);
}

}  // namespace farfold::detail

#pragma once

#include <omp.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <mutex>

#include "core/interrupt.hpp"

namespace farfold::detail {

/// Calls `task(i)` for 0 <= i < count on OpenMP's threads. If tasks throw, the exception of the
/// lowest i is rethrown, so that the error does not depend on the thread count. It polls for
/// an interrupt between tasks, and long tasks do so themselves, on any thread. It counts as
/// progress of the `ProgressPhase` that it runs in. Inside a parallel region, it takes the threads
/// that are idle there.
template <class Task>
void parallel_for(int count, const Task& task) {
  std::atomic<int> first_failed = count;
  std::exception_ptr failure;
  std::mutex mutex;
  InterruptState team;
  const ProgressPart loop;
  std::atomic<int> next = 0;
  const auto work = [&] {
    const InterruptState::Member member(team);
    for (int i = next++; i < std::min<int>(count, first_failed); i = next++) {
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
  };
  if (omp_in_parallel() != 0) {
#pragma omp taskgroup
    {
      for (int i = 1; i < std::min(count, omp_get_num_threads()); ++i) {
#pragma omp task shared(work)
        work();
      }
      work();
    }
  } else {
#pragma omp parallel if (count > 1)
    work();
  }
  check_interrupt();
  if (failure) std::rethrow_exception(failure);
}

}  // namespace farfold::detail

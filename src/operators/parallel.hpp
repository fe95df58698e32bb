#pragma once

#include <atomic>
#include <exception>
#include <mutex>

namespace farfold::detail {

/// Calls `task(i)` for 0 <= i < count on OpenMP's threads. If tasks throw, the exception of the
/// lowest i is rethrown, so that the error does not depend on the thread count.
template <class Task>
void parallel_for(int count, const Task& task) {
  std::atomic<int> first_failed = count;
  std::exception_ptr failure;
  std::mutex mutex;
#pragma omp parallel for schedule(dynamic) if (count > 1)
  for (int i = 0; i < count; ++i) {
    if (i > first_failed) continue;
    try {
      task(i);
    } catch (...) {
      const std::scoped_lock lock(mutex);
      if (i < first_failed) {
        first_failed = i;
        failure = std::current_exception();
      }
    }
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace farfold::detail

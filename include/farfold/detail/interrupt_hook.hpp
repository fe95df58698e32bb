#pragma once

// How a binding stops a long call.

#include <atomic>
#include <exception>

namespace farfold::detail {

/// Leaves a call whose hook threw `cause`. It's no `std::exception`, so that nothing takes it for a
/// fault to handle. Plans are left as by any error.
struct Interrupted {
  std::exception_ptr cause;
};

/// Serves the calls that its thread makes while it lives. Hooks nest.
class InterruptHook {
 public:
  InterruptHook() noexcept;
  InterruptHook(const InterruptHook&) = delete;
  InterruptHook& operator=(const InterruptHook&) = delete;
  virtual ~InterruptHook();

 private:
  friend void check_interrupt();
  friend bool is_interrupted() noexcept;

  /// Long work calls this on the hook's thread, at least a few times a second and often far more,
  /// while its other threads may be running. It throws to stop the work, and is not called again.
  virtual void poll() = 0;

  InterruptHook* outer_;
  std::atomic<bool> stopped_ = false;
  std::exception_ptr cause_;
};

}  // namespace farfold::detail

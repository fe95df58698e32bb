#pragma once

// How a long call is watched and stopped.

#include <atomic>
#include <exception>

namespace farfold::detail {

/// Leaves a call whose hook threw `cause`. It's no `std::exception`, so that nothing takes it for a
/// fault to handle. Plans are left as by any error.
struct Interrupted {
  std::exception_ptr cause;
};

/// Where the work stands. All numbers are shares of the phase.
struct Progress {
  const char* phase = "";
  double done = 0;
  double low = 0, high = 0;  ///< of the part at work
  double loop_share = 1;     ///< as in `ProgressPhase`
};

/// Serves the calls that its thread makes while it lives. Hooks nest.
class InterruptHook {
 public:
  InterruptHook() noexcept;
  InterruptHook(const InterruptHook&) = delete;
  InterruptHook& operator=(const InterruptHook&) = delete;
  virtual ~InterruptHook();

 protected:
  [[nodiscard]] const Progress& progress() const noexcept { return progress_; }

 private:
  friend class ProgressPart;
  friend class ProgressPhase;
  friend void check_interrupt();
  friend bool is_interrupted() noexcept;

  /// Long work calls this on the hook's thread, at least a few times a second and often far more,
  /// while its other threads may be running. It throws to stop the work, and is not called again.
  virtual void poll() = 0;

  InterruptHook* outer_;
  std::atomic<bool> stopped_ = false;
  std::exception_ptr cause_;
  Progress progress_;
};

}  // namespace farfold::detail

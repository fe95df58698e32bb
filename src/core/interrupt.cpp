#include "core/interrupt.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <utility>

#include "core/fail.hpp"

namespace farfold::detail {
namespace {

using namespace std::chrono_literals;

thread_local InterruptHook* own_hook = nullptr;
/// Of the thread that this one works for.
thread_local InterruptHook* team_hook = nullptr;

InterruptHook* current_hook() { return own_hook != nullptr ? own_hook : team_hook; }

}  // namespace

InterruptHook::InterruptHook() noexcept : outer_(std::exchange(own_hook, this)) {}

InterruptHook::~InterruptHook() { own_hook = outer_; }

InterruptState::InterruptState() noexcept : hook_(current_hook()) {}

bool is_interrupted() noexcept {
  InterruptHook* const hook = own_hook;
  if (hook == nullptr) return team_hook != nullptr && team_hook->stopped_;
  if (hook->stopped_) return true;
  try {
    hook->poll();
  } catch (...) {
    hook->cause_ = std::current_exception();
    hook->stopped_ = true;
  }
  return hook->stopped_;
}

void check_interrupt() {
  if (is_interrupted()) throw Interrupted{current_hook()->cause_};
}

ProgressPhase::ProgressPhase(const char* name, double loop_share) noexcept : hook_(own_hook) {
  if (hook_ != nullptr) outer_ = std::exchange(hook_->progress_, {name, 0, 0, 1, loop_share});
}

ProgressPhase::~ProgressPhase() {
  if (hook_ != nullptr) hook_->progress_ = outer_;
}

ProgressPart::ProgressPart(std::int64_t first, std::int64_t count, std::int64_t total) noexcept
    : progress_(own_hook != nullptr ? &own_hook->progress_ : nullptr) {
  if (progress_ == nullptr) return;
  const auto at = [&](std::int64_t step) {
    const double share = std::min(static_cast<double>(step) / static_cast<double>(total), 1.0);
    return std::lerp(outer_low_, outer_high_, share);
  };
  outer_low_ = progress_->low;
  outer_high_ = progress_->high;
  progress_->low = at(first);
  progress_->high = at(first + count);
  progress_->done = std::max(progress_->done, progress_->low);
}

ProgressPart::ProgressPart() noexcept : ProgressPart(0, 1, 1) {
  if (progress_ == nullptr) return;
  progress_->low = std::min(progress_->done, progress_->high);
  progress_->high = std::lerp(progress_->low, progress_->high, progress_->loop_share);
}

ProgressPart::~ProgressPart() {
  if (progress_ == nullptr) return;
  progress_->done = std::max(progress_->done, progress_->high);
  progress_->low = outer_low_;
  progress_->high = outer_high_;
}

InterruptState::Member::Member(InterruptState& team) noexcept
    : team_(team), is_worker_(team.hook_ != nullptr && current_hook() == nullptr) {
  if (!is_worker_) return;
  team_hook = team.hook_;
  ++team.workers_;
}

InterruptState::Member::~Member() {
  if (is_worker_) {
    team_hook = nullptr;
    --team_.workers_;
    return;
  }
  if (team_.workers_ == 0) return;
  // Sleeping for a small share of the wait so far delays no loop by much.
  const auto start = std::chrono::steady_clock::now();
  while (team_.workers_ != 0 && !is_interrupted()) {
    const auto waited = std::chrono::steady_clock::now() - start;
    if (waited < 1ms) {
      std::this_thread::yield();
    } else {
      std::this_thread::sleep_for(std::min<std::chrono::nanoseconds>(waited / 32, 10ms));
    }
  }
}

void InterruptibleMutex::lock() {
  if (holder_ == std::this_thread::get_id()) {
    fail(ErrorCode::unsupported,
         "the operators or the code are being built by a call that this one interrupts");
  }
  while (!mutex_.try_lock_for(50ms)) check_interrupt();
  holder_ = std::this_thread::get_id();
}

void InterruptibleMutex::unlock() noexcept {
  holder_ = std::thread::id();
  mutex_.unlock();
}

}  // namespace farfold::detail

#include "core/interrupt.hpp"

#include <algorithm>
#include <chrono>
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
         "the operators are being built by a call that this one interrupts");
  }
  while (!mutex_.try_lock_for(50ms)) check_interrupt();
  holder_ = std::this_thread::get_id();
}

void InterruptibleMutex::unlock() noexcept {
  holder_ = std::thread::id();
  mutex_.unlock();
}

}  // namespace farfold::detail

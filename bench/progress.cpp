#include "progress.hpp"

#include <chrono>
#include <condition_variable>
#include <ostream>
#include <utility>

namespace farfold::bench {

Progress::Progress(std::ostream& err)
    : err_(err), watcher_([this](const std::stop_token& stop) { watch(stop); }) {}

void Progress::stage(std::string name) {
  const std::scoped_lock lock(mutex_);
  stage_ = std::move(name);
}

void Progress::print(std::ostream& stream, const std::string& line) {
  const std::scoped_lock lock(mutex_);
  stream << line << '\n' << std::flush;
}

void Progress::watch(const std::stop_token& stop) {
  constexpr std::chrono::seconds tick{2};
  constexpr std::chrono::seconds reminder{20};
  std::condition_variable_any stopped;
  std::string shown;
  std::unique_lock lock(mutex_);
  for (auto elapsed = tick;; elapsed += tick) {
    if (stopped.wait_for(lock, stop, tick, [&] { return stop.stop_requested(); })) return;
    if (stage_ == shown && (elapsed % reminder).count() != 0) continue;
    shown = stage_;
    err_ << "[" << elapsed.count() << " s] " << shown << '\n' << std::flush;
  }
}

}  // namespace farfold::bench

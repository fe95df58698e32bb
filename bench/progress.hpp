#pragma once

#include <iosfwd>
#include <mutex>
#include <stop_token>
#include <string>
#include <thread>

namespace farfold::bench {

/// Says what a long run is doing. A run of under two seconds prints nothing.
class Progress {
 public:
  explicit Progress(std::ostream& err);

  void stage(std::string name);

  /// Writes a line of the program's own, so that it never mixes with one about progress.
  void print(std::ostream& stream, const std::string& line);

 private:
  void watch(const std::stop_token& stop);

  std::ostream& err_;
  std::mutex mutex_;
  std::string stage_;
  std::jthread watcher_;
};

}  // namespace farfold::bench

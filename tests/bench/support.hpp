#pragma once

#include <gmock/gmock.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>
#include <vector>

#include "cli/run.hpp"
#include "input/points.hpp"
#include "support/errors.hpp"

namespace farfold::bench {

/// A file that lasts as long as this object.
class TemporaryFile {
 public:
  explicit TemporaryFile(const std::string& content, const std::string& name = "points")
      : path_(::testing::TempDir() + "farfold-" + std::to_string(getpid()) + "-" + name) {
    std::ofstream(path_, std::ios::binary) << content;
  }
  TemporaryFile(const TemporaryFile&) = delete;
  TemporaryFile& operator=(const TemporaryFile&) = delete;
  ~TemporaryFile() { std::remove(path_.c_str()); }

  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  std::string path_;
};

/// x, y, z and the charge of each point.
using Rows = std::vector<std::array<double, 4>>;

inline Points points_in(const std::string& content) {
  return read_points(TemporaryFile(content).path());
}

inline Rows rows_of(const Points& points) {
  Rows rows;
  for (const auto& [x, y, z] : points.positions) {
    rows.push_back({x, y, z, points.charges.at(rows.size())});
  }
  return rows;
}

inline Rows rows_in(const std::string& content) { return rows_of(points_in(content)); }

inline void expect_refused(const std::string& content, const std::string& message) {
  EXPECT_THAT([&] { points_in(content); }, test::fails_with(ErrorCode::invalid_argument, message))
      << content.substr(0, 200);
}

struct Outcome {
  int status;
  std::string out;
  std::string err;
};

/// Runs the bench with `arguments`, which are split at spaces.
inline Outcome run_bench(const std::string& arguments) {
  std::istringstream words(arguments);
  std::vector<std::string> list;
  for (std::string word; words >> word;) list.push_back(word);
  std::ostringstream out;
  std::ostringstream err;
  const int status = run(list, out, err);
  return {status, out.str(), err.str()};
}

}  // namespace farfold::bench

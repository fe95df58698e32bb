#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "farfold/m2l.hpp"
#include "farfold/period.hpp"

namespace farfold::bench {

/// The flags that every command takes.
struct CommonOptions {
  std::string kernel = "laplace";
  double tolerance = 1e-4;
  std::string precision = "f32";
  std::string device;  ///< empty for the GPU if there is one
  int threads = 0;     ///< 0 for OpenMP's choice
  bool reduced_precision = true;
  bool json = false;
};

/// Points from a file or from a distribution.
struct PointOptions {
  std::optional<std::string> file;
  std::vector<std::string> columns;  ///< empty to go by the file
  std::optional<std::string> distribution;
  std::int64_t count = 0;

  [[nodiscard]] bool given() const { return file || distribution; }
};

struct M2LCommand {
  CommonOptions common;
  PointOptions points;
  int level = 5;
  std::int64_t leaf_size = 32;
  int order = 6;
  std::vector<Method> methods = {Method::automatic};
  bool mpi = false;
};

struct FmmCommand {
  CommonOptions common;
  PointOptions points;
  std::optional<std::string> targets;
  std::vector<std::string> target_columns;
  std::optional<std::string> output;
  bool gradient = false;
  bool derivatives = false;
  bool direct = false;
  bool mpi = false;
  std::int64_t samples = 1000;
  int nrhs = 1;
  Period period;
  // These are 0 where they are not given.
  int order = 0;
  int rank = 0;
  std::int64_t leaf_size = 0;
  double target_fraction = 0;

  [[nodiscard]] bool periodic() const { return period != Period(); }
};

Device make_device(const std::string& name, std::shared_ptr<Allocator> allocator = nullptr);

}  // namespace farfold::bench

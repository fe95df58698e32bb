#pragma once

#include <string>

#include "options.hpp"

namespace farfold::bench {

/// At least three significant digits, without an exponent.
std::string decimal(double value);

/// A file's name, or as in "cube of 1000".
std::string describe(const PointOptions& points);

/// Where a run takes place.
struct Site {
  std::string device;
  std::string hardware;
  int threads = 0;
};

/// As in "tolerance 0.001, f32 on a CPU's name, 2 threads".
std::string describe(const CommonOptions& common, const Site& site);

std::string describe_miss(std::string_view what, double error, double tolerance);

}  // namespace farfold::bench

#pragma once

// Jobs for `NearField`, and their results by differences of a kernel's values on the host.

#include <array>
#include <string>
#include <vector>

#include "farfold/kernel.hpp"
#include "farfold/p2p/job.hpp"

namespace farfold::test {

using detail::DirectShape;
using detail::Precision;
using Values = std::vector<double>;
using Point = std::array<double, 3>;

inline constexpr std::array precisions{Precision::full, Precision::single, Precision::detailed};

/// One group of all targets. Its runs cover the sources in order.
struct Job {
  Kernel kernel;
  DirectShape shape;
  std::vector<Point> sources, targets;
  /// Random if empty.
  Values charges = {};
  /// Where the runs after the first start.
  std::vector<int> breaks = {};
  bool exclude_self = false;
  Point period = {};

  [[nodiscard]] Values inputs() const;
  /// On the CPU, `vector_bytes` may pick narrower vectors.
  [[nodiscard]] Values run(const Device& device, Precision precision = Precision::full,
                           int vector_bytes = 0) const;
  /// With fourth-order differences. Pairs at distance zero are left out.
  [[nodiscard]] Values by_differences(double step) const;
};

/// In the unit cube moved by `shift` along each axis. Floats hold them exactly.
std::vector<Point> scattered(int count, double shift, unsigned seed);

/// Every built-in kernel, some anisotropic ones, and traced ones that use every function.
std::vector<Kernel> all_kernels();

std::string describe(const Kernel& kernel, const DirectShape& shape);

}  // namespace farfold::test

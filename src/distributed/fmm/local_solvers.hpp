#pragma once

// A rank's targets receive two sums, each from a plain `Solver`: that of its own sources, and that
// of its ghosts.

#include <memory>

#include "distributed/fmm/space.hpp"
#include "fmm/solver.hpp"

namespace farfold::detail {

/// Sites on a device, as a solver takes points.
class DevicePoints {
 public:
  DevicePoints() = default;
  /// Waits for `stream`.
  DevicePoints(const Device& device, const Sites& sites, bool as_float, Digits digits,
               Stream stream);

  [[nodiscard]] PointArray view() const { return view_; }

 private:
  Buffer<std::byte> storage_;
  PointArray view_;
};

/// The points of one sum.
struct LocalProblem {
  const Sites& sources;
  PointArray source_points;
  /// Null where the sources are their own.
  const Sites* targets;
  PointArray target_points;
  bool has_double_inputs = false;  ///< also in a plan for floats
};

/// Makes the solvers of one plan, which share their operators, and do not outlive it.
class LocalSolvers {
 public:
  LocalSolvers(Device device, Kernel kernel, bool is_float);

  /// Null without sources or without targets. A part of a neutral box may have any net charge.
  [[nodiscard]] std::unique_ptr<Solver> make(const Setup& setup, FmmOptions options,
                                             const LocalProblem& problem, Stream stream);

 private:
  Device device_;
  Kernel kernel_;
  bool is_float_;
  AccuracyMemo memo_;
};

}  // namespace farfold::detail

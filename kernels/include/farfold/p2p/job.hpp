#pragma once

// What the library asks of a kernel's direct interaction.

#include <cstdint>

#include "farfold/cell.hpp"

#ifndef __CUDACC_RTC__
#include <compare>

#include "farfold/device.hpp"
#endif

namespace farfold::detail {

/// Consecutive sources.
struct alignas(8) SourceRun {
  std::int32_t begin, end;
};

/// Consecutive targets that share their sources. Only the first run may hold a source at distance
/// zero. No run is empty.
struct TargetGroup {
  std::int32_t first_target, targets;
  std::int32_t first_run, runs;
  std::int32_t first_output;
};

inline constexpr int max_group_targets = 128;

/// A potential and its gradient.
template <class Real>
struct alignas(4 * sizeof(Real)) Field {
  Real values[4];
};

/// The types of the points and of the arithmetic.
enum class Precision {
  single,
  /// Floats, with points in double. These are measured from one of their group's targets, and the
  /// closest pairs from each other.
  detailed,
  full,
};

/// What a job reads and writes.
struct DirectShape {
  int derivatives = 0;  ///< 0, 1 or 2
  bool dipoles = false;
  int nrhs = 1;  ///< 1, 2, 4, 8 or 16
  /// Takes K(-r)^T, so that source and target components swap.
  bool transposed = false;

  /// Values a source component: the charge, then perhaps the dipole.
  [[nodiscard]] FARFOLD_HOST_DEVICE constexpr int inputs() const { return dipoles ? 4 : 1; }
  /// Values a target component: the potential, then perhaps the gradient, then the Hessian.
  [[nodiscard]] FARFOLD_HOST_DEVICE constexpr int outputs() const {
    return derivatives == 0 ? 1 : 6 * derivatives - 2;
  }

#ifndef __CUDACC_RTC__
  auto operator<=>(const DirectShape&) const = default;
#endif
};

/// 0 along an open axis. On a GPU a division would cost the whole kernel registers.
struct Periods {
  Periods() = default;
  Periods(double x, double y, double z) : lengths{x, y, z}, is_set(x != 0 || y != 0 || z != 0) {
    for (int axis = 0; axis < 3; ++axis) inverse[axis] = lengths[axis] == 0 ? 0 : 1 / lengths[axis];
  }

  FARFOLD_HOST_DEVICE double operator[](int axis) const { return lengths[axis]; }

  double lengths[3] = {};
  double inverse[3] = {};
  bool is_set = false;
};

/// For each group, overwrites the fields of its targets with the sums over its runs.
struct DirectJob {
  Precision precision;
  DirectShape shape;
  const void* sources;  ///< [source][3]
  const void* charges;  ///< [source][rhs][component][shape.inputs()]
  const void* targets;  ///< [target][3]
  const SourceRun* runs;
  const TargetGroup* groups;
  std::int32_t group_count;
  void* fields;  ///< [target][rhs][component][shape.outputs()]
  bool exclude_self;
  /// [target]: the source that `exclude_self` drops. Null if it has the target's index.
  const std::int32_t* own_sources;
  /// Where not 0, each source is moved to its image nearest the group's first target.
  Periods period = {};
  /// Adds to the fields, where the default overwrites them.
  bool add = false;
  /// Null, or a radius for each source and for each target, in the arithmetic's type. A pair that
  /// is closer than the lesser of its two, but not at distance zero, acts as if it were that far
  /// apart.
  const void* source_cores = nullptr;
  const void* target_cores = nullptr;
};

}  // namespace farfold::detail

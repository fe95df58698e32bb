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

/// Which pairs: those of `Fmm::near_pairs`, the others, or both.
enum class PairKind : std::uint8_t { near = 1, far = 2, all = 3 };

/// A source of a `PairList`, moved by so many of each lattice vector.
struct alignas(8) ListedSource {
  std::int32_t source;
  std::int8_t image[3];
  PairKind kind;
};

/// Weighs each pair with one component of a vector, as the virial does.
struct Lever {
  int axis = -1;  ///< -1 for no weight
  /// The vector leads from the source's image to the target, and not from the source to its image.
  bool whole = false;
  /// If given, these rank the images: those before the cell itself count twice, and those after it
  /// not at all.
  int ranks[3] = {};

  /// The factor on an image's vector, which is 0 for the cell itself.
  template <class Counts>
  [[nodiscard]] FARFOLD_HOST_DEVICE int share_of(const Counts& image) const {
    if (axis < 0 || whole) return 1;
    if (image[0] == 0 && image[1] == 0 && image[2] == 0) return 0;
    const auto rank = image[0] * ranks[0] + image[1] * ranks[1] + image[2] * ranks[2];
    return rank == 0 ? 1 : rank < 0 ? 2 : 0;
  }
};

/// Pairs in compressed rows. The list adds what changes each from its term in a job of groups with
/// the same cores, to a scale times the kernel. So with a scale of 0 it subtracts that term.
struct PairList {
  const std::int64_t* offsets = nullptr;  ///< [row + 1]
  const ListedSource* sources = nullptr;
  const double* scales = nullptr;  ///< null if `scale` serves all pairs
  double scale = 0;
  /// The scale is of the faded term, and another pass gives the rest.
  bool scales_faded = false;
  std::int32_t targets = 0;
  /// [a target's own source]: its row. Null if that is the same number.
  const std::int32_t* rows = nullptr;
  double lattice[3][3] = {};
  PairKind taken = PairKind::all;
  Lever lever = {};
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
  /// Null, or a radius for each target, within which its pairs fade by `core_share`. It is 0, or
  /// has a normal square in the arithmetic's type.
  const double* target_cores = nullptr;
  /// With `offsets`, it takes the place of the groups, and is always added.
  PairList list = {};

  [[nodiscard]] FARFOLD_HOST_DEVICE bool has_list() const { return list.offsets != nullptr; }
};

}  // namespace farfold::detail

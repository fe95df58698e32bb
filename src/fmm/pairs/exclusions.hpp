#pragma once

// The pairs of `Fmm::set_exclusions`: as they were given, and for one set of points.

#include <cstdint>
#include <memory>

#include "farfold/fields.hpp"
#include "fmm/pairs/block_tree.hpp"
#include "fmm/pairs/nearness.hpp"
#include "fmm/pairs/real_array.hpp"
#include "tree/inputs.hpp"

namespace farfold::detail {

struct Exclusions {
  /// Each pair once in either direction, as target << 32 | source in the caller's order. Sorted.
  Buffer<std::uint64_t> keys;
  Buffer<double> scales;  ///< [key], or empty if `scale` serves all
  double scale = 0;
  /// The largest index, the first pair that has it, and the caller's index of the first point.
  std::int64_t last_point = -1, last_pair = 0;
  int base = 0;

  /// @throws Error `invalid_argument` unless they suit so many points.
  void require(std::int64_t points, bool separate_targets) const;
};

/// Finds a pair's scale. Points are in the tree's order.
struct ExclusionView {
  PairList list;
  const std::uint64_t* keys = nullptr;

  /// The pair's place in the list, or -1.
  [[nodiscard]] FARFOLD_HOST_DEVICE std::int64_t find(std::int32_t target,
                                                      std::int32_t source) const {
    const std::int32_t row = list.rows[target];
    const auto column = static_cast<std::uint32_t>(list.rows[source]);
    const std::int64_t end = list.offsets[row + 1];
    const std::int64_t at = partition_point(list.offsets[row], end, [&](std::int64_t i) {
      return static_cast<std::uint32_t>(keys[i]) < column;
    });
    return at < end && static_cast<std::uint32_t>(keys[at]) == column ? at : -1;
  }

  /// Of the source's image after so many of each lattice vector.
  [[nodiscard]] FARFOLD_HOST_DEVICE double scale(std::int32_t target, std::int32_t source,
                                                 const Point& counts) const {
    const std::int64_t at = keys != nullptr ? find(target, source) : -1;
    for (int axis = 0; axis < 3; ++axis) {
      if (at < 0 || list.sources[at].image[axis] != counts[axis]) return 1;
    }
    return list.scales != nullptr ? list.scales[at] : list.scale;
  }
};

/// The exclusions of one tree.
struct ListedExclusions {
  std::shared_ptr<const Buffer<std::int64_t>> offsets;  ///< later points may share them
  Buffer<ListedSource> sources;
  ExclusionView view;
};

// The caller's arrays have been checked, and are on the workspace's device.
#define FARFOLD_PORTABLE_EXCLUSIONS                                                               \
  /* There is at least one pair. `to` has its `base`, and without `scales` its `scale`. Waits. */ \
  void read_exclusions(Workspace& workspace, IndexArray indices, std::int64_t pairs,              \
                       RealArray scales, Exclusions& to);                                         \
  /* Makes the `offsets` unless it has them. Returns whether a pair is within a limit. Waits. */  \
  bool list_exclusions(Workspace& workspace, const Exclusions& exclusions,                        \
                       const Geometry& geometry, const Lattice& lattice, CoreLimit limit,         \
                       ListedExclusions& to);                                                     \
  /* The points of such pairs get the largest cores that hold only excluded sources. */           \
  void fit_cores(Workspace& workspace, const ExclusionView& exclusions, const PointTree& tree,    \
                 const BlockView& blocks, CoreLimit limit, double* cores);

namespace on_cpu {
FARFOLD_PORTABLE_EXCLUSIONS
}  // namespace on_cpu

namespace on_cuda {
FARFOLD_PORTABLE_EXCLUSIONS
}  // namespace on_cuda

#undef FARFOLD_PORTABLE_EXCLUSIONS

/// Null without pairs. `scales` has one value, or one for each pair. Waits.
/// @throws Error as `Fmm::set_exclusions` does.
std::shared_ptr<const Exclusions> take_exclusions(const Device& device, IndexPairs pairs,
                                                  AnyReals scales, Stream stream);

}  // namespace farfold::detail

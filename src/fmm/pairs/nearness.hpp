#pragma once

// What the corrections need to know of the near field.

#include <cmath>
#include <cstdint>

#include "fmm/geometry/geometry.hpp"

namespace farfold::detail {

FARFOLD_HOST_DEVICE inline double width_of(const Leaf& leaf) {
  const double* const inverse = leaf.inverse_half_width;
  return 2 / std::fmax(inverse[0], std::fmax(inverse[1], inverse[2]));
}

/// The largest cores (`DirectJob::target_cores`) of a leaf's points. Pairs within them are near.
struct CoreLimit {
  double least;  ///< a smaller core counts as 0
  double most;
  bool follows_leaves;  ///< else all are `most`

  /// At a quarter of the points' spacing, few pairs fade, and the others' terms are small enough
  /// to subtract.
  [[nodiscard]] FARFOLD_HOST_DEVICE double operator()(const Leaf& leaf) const {
    const double quarter = width_of(leaf) * (0.25F / std::cbrt(static_cast<float>(leaf.points)));
    return usable(follows_leaves ? std::fmin(quarter, most) : most);
  }

  [[nodiscard]] FARFOLD_HOST_DEVICE double usable(double core) const {
    return core < least ? 0 : core;
  }
};

/// Tells whether a pair's nearest image is among `Fmm::near_pairs`.
struct NearTest {
  NearTest() = default;
  /// `lists` are those of the receiving tree.
  NearTest(const Geometry& geometry, Direction direction, const NearLists& lists)
      : radius(geometry.cell ? geometry.close_radius() : -1),
        targets(geometry.to(direction).leaf_points(lists)),
        groups(lists.groups.data()),
        group_count(static_cast<std::int32_t>(lists.groups.size())),
        runs(lists.runs.data()),
        heaps(geometry.from(direction).near.heaps.view()) {}

  /// `square` is that of their distance.
  [[nodiscard]] FARFOLD_HOST_DEVICE PairKind operator()(std::int32_t target, std::int32_t source,
                                                        double square) const {
    if (radius >= 0) return square <= radius * radius ? PairKind::near : PairKind::far;
    const std::int32_t leaf = targets.leaf_of[target];
    const double width = 0.99 * width_of(targets.leaves[leaf]);
    if (square < width * width) return PairKind::near;
    source = heaps.original(source);
    const TargetGroup group = groups[partition_point(0, group_count, [&](std::int32_t index) {
      return targets.leaf_of[groups[index].first_target] < leaf;
    })];
    for (std::int32_t run = group.first_run; run < group.first_run + group.runs; ++run) {
      if (runs[run].begin <= source && source < runs[run].end) return PairKind::near;
    }
    return PairKind::far;
  }

  double radius = -1;  ///< unless it is negative, it decides and not the lists
  LeafPoints targets{};
  const TargetGroup* groups = nullptr;
  std::int32_t group_count = 0;
  const SourceRun* runs = nullptr;
  HeapView heaps;  ///< of the sources
};

}  // namespace farfold::detail

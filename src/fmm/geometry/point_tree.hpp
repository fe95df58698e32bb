#pragma once

// The adaptive tree of `Fmm` (docs/fmm-method.md). Its nodes are the boxes of `InteractionArrays`.
//
// Two adjacent cells of one level pass their pairs on to their children if both are split, and
// else are near. So the far field is exactly the standard M2L lists, and needs no other operator.

#include <cstdint>
#include <memory>

#include "core/buffer.hpp"
#include "lattice/lattice.hpp"
#include "stages.hpp"
#include "tree/adaptive_tree.hpp"
#include "tree/heaps.hpp"
#include "tree/lists.hpp"
#include "tree/workspace.hpp"

namespace farfold::detail {

/// What the points of a tree need to receive a field.
struct NearLists {
  Buffer<std::int32_t> leaf_of;  ///< [point]
  Buffer<SourceRun> runs;
  Buffer<TargetGroup> groups;
  std::int64_t detached = 0;  ///< the targets that have no near source
  /// Their copies are in no run, group or leaf. Only a tree's own `near` has the heaps, from the
  /// start and also if the tree receives nothing.
  Heaps heaps;
};

struct PointTree {
  /// The points along the Morton curve, then the heaps' copies, in the precision they came in. If
  /// the rules allow no split, they are in the caller's order.
  PointArray points;
  Buffer<std::byte> point_storage;
  Buffer<std::int32_t> order;  ///< [point]: the caller's index

  std::shared_ptr<Families> families;
  Buffer<Parent> parents;
  Buffer<Branch> branches;
  Buffer<std::int32_t> parent_cells;  ///< [family]: -1 for the root's
  Buffer<Leaf> leaves;

  // The tree as targets.
  std::shared_ptr<Lists> lists;
  NearLists near;

  [[nodiscard]] LeafPoints leaf_points() const { return leaf_points(near); }
  [[nodiscard]] LeafPoints leaf_points(const NearLists& receiving) const {
    return {points, leaves.data(), static_cast<std::int32_t>(leaves.size()),
            receiving.leaf_of.data(), order.data()};
  }

  /// The copies in heaps, which follow the points in cells.
  [[nodiscard]] std::int64_t copies() const {
    return near.heaps.copies.end - near.heaps.copies.begin;
  }
  [[nodiscard]] std::int64_t points_in_cells() const { return points.size - copies(); }

  /// The level of its deepest cells.
  [[nodiscard]] int depth() const {
    int level = max_level;
    while (families->level_begin[level] == families->level_begin.back()) --level;
    return level;
  }
};

/// The tree of some periodic images. It receives from another tree, and acts on that too.
struct ImageTree {
  PointTree points;
  std::shared_ptr<const Lists> lists_of_others;  ///< only of the families that receive something
  NearLists near_of_others;
};

/// Indices of 32 or 64 bits, to write to.
struct ColumnArray {
  void* first;
  bool wide;
};

/// How to find the points that are whole lattice vectors from a source. All else is in the
/// lattice's fractions, and along an open axis in lengths.
struct CopySearch {
  Lattice lattice;
  double rounding;  ///< the share of their coordinates by which they may miss
  Point least;      ///< the coordinates count as at least this
  Point slack;      ///< twice the most that they may miss by, which covers finding fractions
  Point cells;      ///< in a unit
  Box points, sources;
};

// These work on arrays on the workspace's device, which is current, in the order of its stream.
#define FARFOLD_PORTABLE_FMM                                                                      \
  /* Sorts the points into `tree`, in double unless `as_float`. With `sources`, which may be the  \
     tree itself, it also makes its lists and its near field. Waits. */                           \
  void build_tree(Workspace& workspace, PointArray points, bool as_float, const TreeRules& rules, \
                  const PointTree* sources, PointTree& tree);                                     \
  /* Likewise in double, and with no heaps. */                                                    \
  void build_image_tree(Workspace& workspace, PointArray points, const TreeRules& rules,          \
                        const PointTree& other, ImageTree& tree);                                 \
  /* The far and near lists between any two trees of one root. Waits. */                          \
  std::shared_ptr<Lists> link_trees(Workspace& workspace, const PointTree& senders,               \
                                    const PointTree& receivers, const Periodicity& periodicity,   \
                                    NearLists& near);                                             \
  /* to[i] = points[picks[i]], or points[i] without `picks`. */                                   \
  void gather_points(Workspace& workspace, PointArray points, const std::int32_t* picks,          \
                     PointArray to);                                                              \
  /* A tree's points in the caller's order, in the workspace. */                                  \
  PointArray unsort_points(Workspace& workspace, const PointTree& tree);                          \
  /* to[i] = map * points[i], which may have two coordinates. */                                  \
  void map_points(Workspace& workspace, PointArray points, PointMap map, PointArray to);          \
  /* to[i] = the image of points[i] in the period before `seam`. Any `kept` gets a plain copy. */ \
  void wrap_points(Workspace& workspace, PointArray points, Lattice lattice, Point seam,          \
                   PointArray to, PointArray kept);                                               \
  /* Whether they have the same coordinates. Waits. */                                            \
  bool are_equal(Workspace& workspace, PointArray a, PointArray b);                               \
  /* Whether no coordinate has more digits than a float. Waits. */                                \
  bool fit_in_floats(Workspace& workspace, PointArray points);                                    \
  /* Moves the wrapped `points` that are copies of a source onto it. They may be `sources`. */    \
  void merge_copies(Workspace& workspace, const CopySearch& search, PointArray given_sources,     \
                    PointArray sources, PointArray given, PointArray points);                     \
  /* The columns of `Fmm::near_pairs`. */                                                         \
  void write_near_columns(Workspace& workspace, const PointTree& sources,                         \
                          const PointTree& targets, bool exclude_self,                            \
                          const std::int64_t* row_offsets, ColumnArray columns);

namespace on_cpu {
FARFOLD_PORTABLE_FMM
}  // namespace on_cpu

namespace on_cuda {
FARFOLD_PORTABLE_FMM
}  // namespace on_cuda

#undef FARFOLD_PORTABLE_FMM

}  // namespace farfold::detail

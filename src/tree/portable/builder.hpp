#pragma once

// From points to an adaptive tree, all levels at once, so that launches and waits do not grow with
// its depth. That works because every rule that splits a cell also splits the cell's parent.

#include <cstdint>

#include "tree/adaptive_tree.hpp"
#include "tree/heaps.hpp"
#include "tree/lists.hpp"
#include "tree/portable/curve.hpp"

namespace farfold::detail::FARFOLD_BACKEND {

/// Each item counts the bits of a block of words.
using Ranks = PrefixSums<1, 1024>;

/// The split cells, as a bit for each level and each place where a cell may begin. The bits are in
/// the order of the families, so a cell's family is the rank of its bit.
struct Splits {
  Curve curve;
  int depth;            ///< no cell is deeper
  std::int64_t row;     ///< the words of a level
  std::uint32_t* bits;  ///< [level][place / 32]
  Ranks ranks;          ///< of those bits
  LevelBegin level_begin;
};

/// to[i] = from[order[i]].
struct Gathering {
  PointArray from, to;
  const std::int32_t* order;
};

/// The tree that one of separate targets follows.
struct SourceTree {
  const Parent* parents;
  const Branch* branches;
  std::int64_t families;
  int depth;
};

/// Sorts the points into `order` and finds the split cells, which stay in the workspace. With
/// `sources` the points are separate targets. With `heaps` the cells leave their copies out. Waits.
Splits choose_splits(Workspace& workspace, PointArray points, const TreeRules& rules,
                     const SourceTree* sources, std::int32_t* order, Heaps* heaps);

/// Fills the arrays, which have `splits.level_begin.back()` entries, and gathers any points.
void write_families(Workspace& workspace, const Splits& splits, Parent* parents, Branch* branches,
                    const Gathering& gathering = {});

/// Refuses a tree that has at least `cells`, if those are too many.
void require_few_cells(std::int64_t cells, const TreeRules& rules);

}  // namespace farfold::detail::FARFOLD_BACKEND

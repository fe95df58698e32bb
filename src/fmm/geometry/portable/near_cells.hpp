#pragma once

// Finds the source cells that are near to each leaf.

#include "fmm/geometry/point_tree.hpp"
#include "team.hpp"
#include "tree/portable/link.hpp"

namespace farfold::detail::FARFOLD_BACKEND {

/// A tree's boxes, which may hold no points.
struct Boxes {
  const Branch* branches;

  [[nodiscard]] FARFOLD_WORKER SourceRun points(std::int32_t box) const {
    const std::int32_t* const bounds = branches[box >> 3].bounds + (box & 7);
    return {bounds[0], bounds[1]};
  }

  [[nodiscard]] FARFOLD_WORKER std::int32_t count(std::int32_t box) const {
    const SourceRun run = points(box);
    return run.end - run.begin;
  }

  [[nodiscard]] FARFOLD_WORKER bool is_leaf(std::int32_t box) const {
    return branches[box >> 3].children[box & 7] < 0 && count(box) > 0;
  }

  [[nodiscard]] FARFOLD_WORKER std::int32_t parent(std::int32_t box) const {
    return branches[box >> 3].parent_box;
  }

  /// As `link_families` asks, from the root down.
  [[nodiscard]] FARFOLD_WORKER std::int32_t find(const Parent& place) const {
    if ((place.x | place.y | place.z) >> (place.level > 0 ? place.level - 1 : 0) != 0) return -1;
    std::int32_t family = 0;
    for (int shift = place.level - 1; shift >= 0; --shift) {
      const auto octant = static_cast<int>(4 * (place.x >> shift & 1) + 2 * (place.y >> shift & 1) +
                                           (place.z >> shift & 1));
      const std::int32_t child = branches[family].children[octant];
      if (child < 0) return shift == 0 && count(8 * family + octant) > 0 ? leaf_instead : -1;
      family = child;
    }
    return family;
  }
};

/// The sources that are near to a leaf: all 27 cells around it, and the leaves around its
/// ancestors.
struct NearCells {
  Boxes targets;
  Boxes sources;
  HeapView heaps;                            ///< of the targets
  const std::int32_t* neighbours = nullptr;  ///< null if the targets receive nothing
  /// [family]: a bit for each of the 27 source cells around its parent that is a leaf.
  const std::uint32_t* leaves_beside = nullptr;

  /// The sources at one of the 27 places around a target box. It has no branch, so that a GPU's
  /// thread can wait for several at once.
  [[nodiscard]] FARFOLD_WORKER SourceRun colleague(std::int32_t box, Offset d) const {
    const int a = d.x + 2 + (box >> 2 & 1);
    const int b = d.y + 2 + (box >> 1 & 1);
    const int c = d.z + 2 + (box & 1);
    const std::int32_t family =
        neighbours[std::int64_t{box >> 3} * 27 + 9 * (a >> 1) + 3 * (b >> 1) + (c >> 1)];
    // The last octant of the root's family is empty.
    return sources.points(family < 0 ? 7 : 8 * family + 4 * (a & 1) + 2 * (b & 1) + (c & 1));
  }

  /// The cell that overlaps the leaf comes first, as `TargetGroup` asks.
  template <class Visit>
  FARFOLD_WORKER void each(std::int32_t leaf, Visit visit) const {
    constexpr std::uint32_t overlapping = 1U << 13;
    std::uint32_t places = overlapping;
    for (std::int32_t box = leaf; box >= 0; box = targets.parent(box)) {
      if ((places & overlapping) != 0) {
        if (const SourceRun cell = colleague(box, {0, 0, 0}); cell.begin != cell.end) {
          visit(cell);
          break;
        }
      }
      places = leaves_beside[box >> 3];
    }
    places = (1U << 27) - 1;
    for (std::int32_t box = leaf; box >= 0;) {
      const std::uint32_t above = leaves_beside[box >> 3];
      const std::int32_t parent = targets.parent(box);
      places &= ~overlapping;
      for (int x = -1; places != 0; ++x, places >>= 9) {
        if ((places & 0x1ff) == 0) continue;
        SourceRun cells[9];
        FARFOLD_UNROLL_INNERMOST
        for (int i = 0; i < 9; ++i) cells[i] = colleague(box, {x, i / 3 - 1, i % 3 - 1});
        FARFOLD_UNROLL_INNERMOST
        for (int i = 0; i < 9; ++i) {
          if ((places >> i & 1) != 0 && cells[i].begin != cells[i].end) visit(cells[i]);
        }
      }
      places = above;
      box = parent;
    }
  }

  /// Joins cells that follow each other. Writes the runs unless `runs` is null, and counts them.
  FARFOLD_WORKER int list(std::int32_t leaf, SourceRun* runs) const {
    int count = 0;
    SourceRun last = {-1, -1};
    each(leaf, [&](SourceRun cell) {
      if (cell.begin != last.end) {
        if (runs != nullptr && count != 0) runs[count - 1] = last;
        ++count;
        last.begin = cell.begin;
      }
      last.end = cell.end;
    });
    if (runs != nullptr && count != 0) runs[count - 1] = last;
    return count;
  }
};

/// Also fills `neighbours`, and starts the `counts` of their pairs.
inline NearCells find_near_cells(Workspace& workspace, const PointTree& targets,
                                 const PointTree& sources, const Periodicity& periodicity,
                                 std::int32_t* neighbours, const LinkCounts*& counts) {
  const std::int64_t families = targets.families->level_begin.back();
  auto* const leaves_beside = workspace.take<std::uint32_t>(families, "the near lists");
  const NearCells near{{targets.branches.data()},
                       {sources.branches.data()},
                       targets.near.heaps.view(),
                       neighbours,
                       leaves_beside};
  counts = link_families(workspace,
                         {sources.parents.data(), targets.parents.data(), families, periodicity,
                          neighbours, leaves_beside},
                         near.sources);
  return near;
}

}  // namespace farfold::detail::FARFOLD_BACKEND

#pragma once

#include <cstdint>
#include <type_traits>

#include "fmm/geometry/point_tree.hpp"
#include "tree/portable/pairs.hpp"

namespace farfold::detail::FARFOLD_BACKEND {

inline constexpr int centre = 13;

/// The arrays of a `PointTree`, which may be written to unless `Tree` is const.
template <class Tree>
struct TreeArrays {
  template <class T>
  using Pointer = std::conditional_t<std::is_const_v<Tree>, const T*, T*>;

  explicit TreeArrays(Tree& tree)
      : bounds(tree.bounds.data()),
        children(tree.children.data()),
        parents(tree.parent_boxes.data()),
        leaves_beside(tree.leaves_beside.data()),
        levels(tree.families->levels.data()),
        neighbours(tree.lists->neighbours.data()) {}

  Pointer<std::int32_t> bounds;
  Pointer<std::int32_t> children;
  Pointer<std::int32_t> parents;
  Pointer<std::uint32_t> leaves_beside;
  Pointer<std::uint8_t> levels;
  Pointer<std::int32_t> neighbours;
};

/// A `PointTree` as the loops see it.
struct Boxes : TreeArrays<const PointTree> {
  using TreeArrays::TreeArrays;

  [[nodiscard]] FARFOLD_WORKER SourceRun points(std::int32_t box) const {
    const std::int32_t* bound = bounds + box + box / 8;
    return {bound[0], bound[1]};
  }

  [[nodiscard]] FARFOLD_WORKER std::int32_t count(std::int32_t box) const {
    const SourceRun run = points(box);
    return run.end - run.begin;
  }

  [[nodiscard]] FARFOLD_WORKER bool is_leaf(std::int32_t box) const {
    return children[box] < 0 && count(box) > 0;
  }

  /// A bit for each octant that holds points.
  [[nodiscard]] FARFOLD_WORKER std::uint8_t occupied(std::int32_t family) const {
    int bits = 0;
    for (int child = 0; child < 8; ++child) bits |= count(8 * family + child) > 0 ? 1 << child : 0;
    return static_cast<std::uint8_t>(bits);
  }

  /// The source box at one of the 27 places around `box`, or -1. It may hold no points.
  [[nodiscard]] FARFOLD_WORKER std::int32_t colleague(std::int32_t box, int neighbour) const {
    const Offset d = neighbour_step(neighbour);
    const int a = d.x + 2 + (box >> 2 & 1);
    const int b = d.y + 2 + (box >> 1 & 1);
    const int c = d.z + 2 + (box & 1);
    const std::int32_t family =
        neighbours[std::int64_t{box / 8} * 27 + 9 * (a / 2) + 3 * (b / 2) + c / 2];
    return family < 0 ? -1 : 8 * family + 4 * (a & 1) + 2 * (b & 1) + (c & 1);
  }

  /// The cell in a box of `level`.
  [[nodiscard]] FARFOLD_WORKER Cell cell_in(std::int32_t box, int level) const {
    Cell cell = {level, 0, 0, 0};
    for (int bit = 0; bit < level; ++bit, box = parents[box / 8]) {
      cell.x |= std::int64_t{box >> 2 & 1} << bit;
      cell.y |= std::int64_t{box >> 1 & 1} << bit;
      cell.z |= std::int64_t{box & 1} << bit;
    }
    return cell;
  }

  /// The box of any cell, or -1. It may hold no points.
  [[nodiscard]] FARFOLD_WORKER std::int32_t box_of(const Cell& cell) const {
    if ((cell.x | cell.y | cell.z) >> cell.level != 0) return -1;
    std::int32_t box = 0;
    for (std::int64_t bit = cell.level - 1; bit >= 0; --bit) {
      if (children[box] < 0) return -1;
      box = 8 * children[box] + octant({0, cell.x >> bit, cell.y >> bit, cell.z >> bit});
    }
    return box;
  }
};

}  // namespace farfold::detail::FARFOLD_BACKEND

#pragma once

// The adaptive tree of `Octree` and `Fmm` (docs/fmm-method.md): the families of its split cells, by
// level and along the Morton curve. Family 0 holds the root, as its octant 0.

#include <cstdint>

#include "tree/periodicity.hpp"
#include "tree/root_cube.hpp"

namespace farfold::detail {

struct TreeRules {
  RootCube root;
  /// A cell with more points is split, unless they have one key.
  std::int64_t leaf_size;
  int deepest_level = max_level;
  /// No leaf is coarser. With a period it's below the top cells.
  int least_level = 0;
  Periodicity periodicity = {};
  /// A split cell with more than this many times `leaf_size` has its neighbours split too, however
  /// few points they hold. 0 for none.
  int heavy_leaves = 0;
  /// Separate targets have another rule: their cell is split if it has more pairs than these with a
  /// split source cell that it touches.
  double coarse_pairs = 0;
  /// Above this level, those two rules split a cell of up to `leaf_size` points only for the sake
  /// of a cell within it.
  int eager_level = 0;
};

/// Where a family is: the coordinates of its parent, and the level of its cells.
struct alignas(32) Parent {
  std::int64_t x, y, z;
  std::int32_t level;
  std::uint32_t children;  ///< a bit for each octant that has a cell

  [[nodiscard]] FARFOLD_HOST_DEVICE Cell child(int octant) const {
    return {level, 2 * x + (octant >> 2), 2 * y + (octant >> 1 & 1), 2 * z + (octant & 1)};
  }
};

/// What a family holds.
struct Branch {
  std::int32_t bounds[9];    ///< where each octant's points begin, and the end
  std::int32_t children[8];  ///< [octant]: a family, or -1
  std::int32_t parent_box;   ///< -1 for the root's family
};

}  // namespace farfold::detail

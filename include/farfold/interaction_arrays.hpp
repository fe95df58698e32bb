#pragma once

#include <cstdint>

#include "farfold/cell.hpp"

namespace farfold::detail {

/// The raw arrays of an `Interactions`, on its device. Null is -1.
///
/// Siblings form a family. Families are sorted by level, then along the Morton curve, and a cell's
/// box is 8 * family + octant.
struct InteractionArrays {
  std::int32_t source_families;
  std::int32_t target_families;
  const std::int32_t* source_cells;  ///< [source box]: the caller's index of the cell, from 0
  const std::int32_t* target_cells;  ///< [target box]: likewise
  const std::int32_t* target_boxes;  ///< [target cell]: the inverse of `target_cells`
  const std::uint8_t* levels;        ///< [target family]: the level of its cells
  /// [target family][9 (dx + 1) + 3 (dy + 1) + dz + 1]: the source family whose parent lies at
  /// (dx, dy, dz) from this one's.
  const std::int32_t* neighbours;
  /// [octant][offset][target family]: a source box. Null if all lists are the standard ones.
  const std::int32_t* listed;

  /// The box of the source that acts on a target box across one of the 316 offsets, or -1.
  [[nodiscard]] FARFOLD_HOST_DEVICE std::int32_t source_box(std::int32_t target_box,
                                                            int offset) const {
    if (listed == nullptr) return standard_source_box(target_box, offset_at(offset));
    const std::int64_t column = (target_box & 7) * offset_count + offset;
    return listed[column * target_families + (target_box >> 3)];
  }

  /// The same for the standard list, whatever is `listed`. `d` is one of the 316 offsets.
  [[nodiscard]] FARFOLD_HOST_DEVICE std::int32_t standard_source_box(std::int32_t target_box,
                                                                     Offset d) const {
    if (target_cells[target_box] < 0) return -1;
    // The source's place in the 6 x 6 x 6 block of slots.
    const int a = d.x + 2 + (target_box >> 2 & 1);
    const int b = d.y + 2 + (target_box >> 1 & 1);
    const int c = d.z + 2 + (target_box & 1);
    if (a < 0 || a > 5 || b < 0 || b > 5 || c < 0 || c > 5) return -1;
    const int neighbour = 9 * (a / 2) + 3 * (b / 2) + c / 2;
    const std::int32_t family = neighbours[std::int64_t{target_box >> 3} * 27 + neighbour];
    if (family < 0) return -1;
    const std::int32_t box = 8 * family + 4 * (a & 1) + 2 * (b & 1) + (c & 1);
    return source_cells[box] < 0 ? -1 : box;
  }
};

}  // namespace farfold::detail

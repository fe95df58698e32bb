#include "operators/offsets.hpp"

#include <utility>

namespace farfold::detail {

std::vector<OffsetClass> offset_classes(bool mirrors_apply) {
  std::vector<OffsetClass> classes;
  for (int index = 0; index < offset_count; ++index) {
    const Offset d = offset_at(index);
    if (mirrors_apply && (d.x < 0 || d.y < 0 || d.z < 0)) continue;
    const int movable = (d.x != 0 ? 4 : 0) | (d.y != 0 ? 2 : 0) | (d.z != 0 ? 1 : 0);
    OffsetClass entry{d, {}, 0};
    for (int axes = 0; axes < (mirrors_apply ? 8 : 1); ++axes) {
      if ((axes & ~movable) != 0) continue;
      entry.mirrors.push_back(axes);
      for (int octant = 0; octant < 8; ++octant) {
        if (in_standard_list(octant, mirrored(d, axes))) entry.weight += 1.0 / 8;
      }
    }
    classes.push_back(std::move(entry));
  }
  return classes;
}

}  // namespace farfold::detail

#pragma once

// How the images near a unit cell are cut up (docs/periodic.md). Lengths are in bins, which divide
// the cell. Within the first margin around it lie copies of the points. Between each margin and the
// next lies a shell of boxes, whose nodes stand in for the points in them.

#include <array>
#include <cstdint>
#include <vector>

#include "fmm/geometry/unit_cell.hpp"

namespace farfold::detail {

using BinCounts = std::array<std::int64_t, 3>;

struct Shells {
  /// What they must satisfy.
  struct Demands {
    NearBlock block;
    double ratio;      ///< of a box's longest side to its distance from the cell, at most
    double least_gap;  ///< the first margin, as a length
    double range;      ///< beyond which images are negligible
    int order;
  };

  /// With bins that are at most `width` long.
  Shells(const UnitCell& cell, const Demands& demands, double width);

  /// Those with the least `cost` for points that fill the cell evenly.
  static Shells cheapest(const UnitCell& cell, const Demands& demands, std::int64_t points);

  [[nodiscard]] double bin_count() const;
  /// About the number of copies and proxies, if so many bins hold points.
  [[nodiscard]] double cost(std::int64_t points, double occupied) const;

  double bin_width = 0;  ///< the longest side
  int order;
  BinCounts bins{};
  std::vector<BinCounts> margins;
  std::vector<BinCounts> box_sides;  ///< [shell]: the most
  /// Whether images beyond the last margin matter. That is then the end of the near block.
  bool has_far_images = false;
  BinCounts in_supercell{};
};

}  // namespace farfold::detail

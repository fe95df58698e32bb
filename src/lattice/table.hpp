#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "farfold/operators.hpp"
#include "lattice/sums.hpp"

namespace farfold::detail {

/// The grid of a periodic box's coarsest cells.
struct TopGrid {
  int level;
  std::array<int, 3> periods;  ///< in cells, or 0
  std::array<int, 3> spans;    ///< any two cells are less than this far apart

  /// Whether this grid's table serves `other` too.
  [[nodiscard]] bool covers(const TopGrid& other) const {
    return level == other.level && periods == other.periods && spans[0] >= other.spans[0] &&
           spans[1] >= other.spans[1] && spans[2] >= other.spans[2];
  }
};

/// The lattice kernel between the nodes of any two top cells. It depends on their difference alone,
/// and differences repeat, so it is some 60 times smaller than one dense operator an offset.
struct LatticeTable {
  /// [axis][target cell - source cell + span - 1][target node][source node]: twice the sample along
  /// that axis, plus 1 if it is the mirror image of the one that is wanted.
  std::array<std::vector<std::int32_t>, 3> places;
  std::array<std::int32_t, 3> samples;
  /// As from `lattice_sum`.
  std::vector<double> values;
  /// [entry]: the axes whose mirrors negate it, with x = 4.
  std::vector<std::uint8_t> odd_axes;
};

/// @throws Error `unsupported` if the kernel has no periodic sum.
LatticeTable make_lattice_table(const Operators& operators, const TopGrid& top,
                                LatticeSum sum = LatticeSum::kernel);

}  // namespace farfold::detail

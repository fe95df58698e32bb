#pragma once

// The rotation of a cell about its diagonal, which takes (x, y, z) to (y, z, x). If it leaves a
// kernel as it is, 20 operators give the 56 that mirrors leave.

#include <array>
#include <vector>

#include "operators/assembly.hpp"
#include "operators/mirror_classes.hpp"

namespace farfold::detail {

constexpr Offset rotated(Offset d, int turns = 1) {
  return turns == 0 ? d : rotated({d.y, d.z, d.x}, turns - 1);
}

/// Where the rotation takes the coordinates of one side.
struct Rotation {
  std::array<int, 8> classes;
  std::array<std::vector<int>, 8> coordinates;  ///< [class][coordinate of it]: that of its image
};

/// The sources' and the targets', if samples of the operators keep their values to a relative error
/// of `slack`. Three components count as a vector's, and nine as a tensor's.
std::vector<Rotation> find_rotations(const Assembler& assembler, double slack);

}  // namespace farfold::detail

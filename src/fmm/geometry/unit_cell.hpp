#pragma once

#include <array>
#include <cstdint>

#include "lattice/lattice.hpp"
#include "tree/root_cube.hpp"

namespace farfold::detail {

/// The images that are summed one by one, or through their proxies: a block of supercells around
/// the one whose middle is the unit cell. All counts are to each side, and 0 along an open axis.
struct NearBlock {
  std::array<std::int64_t, 3> in_supercell;  ///< unit cells
  std::array<std::int64_t, 3> supercells;

  [[nodiscard]] std::int64_t supercell_side(int axis) const { return 2 * in_supercell[axis] + 1; }
  [[nodiscard]] std::int64_t cells(int axis) const {
    return in_supercell[axis] + supercells[axis] * supercell_side(axis);
  }
};

/// The parallelepiped that holds the wrapped points: the reduced cell, and along an open axis a
/// little more than their span. Its longest side comes first.
struct UnitCell {
  /// `seam` is as in `Wrapping`. `span` is the box around the points' fractions, of which only
  /// the open axes count.
  UnitCell(const Lattice& of, const Point& seam, const Box& span);

  /// Beyond it, the images are at least the longest side over `ratio` away.
  [[nodiscard]] NearBlock near_block(double ratio) const;
  /// Around the cell and the images after it, for any ratio from 1 on.
  [[nodiscard]] Box box_with_images() const;

  /// The width of a cube that holds `share` of points that fill the cell evenly.
  [[nodiscard]] double width_holding(double share) const;
  /// How many images of each of its points such a cube holds.
  [[nodiscard]] double images_within(double width) const;

  [[nodiscard]] FARFOLD_HOST_DEVICE Point at(const Point& fractions) const {
    return moved(origin, fractions);
  }
  [[nodiscard]] FARFOLD_HOST_DEVICE Point moved(Point x, const Point& counts) const {
    for (int axis = 0; axis < 3; ++axis) {
      for (int i = 0; i < 3; ++i) x[i] = std::fma(counts[axis], sides[axis][i], x[i]);
    }
    return x;
  }
  [[nodiscard]] FARFOLD_HOST_DEVICE double fraction(const Point& x, int axis) const {
    return dot({x[0] - origin[0], x[1] - origin[1], x[2] - origin[2]}, duals[axis]);
  }

  Lattice lattice;
  Point origin{};
  std::array<Point, 3> sides{}, duals{};
  Point lengths{}, heights{};
  std::array<bool, 3> repeats{};
};

}  // namespace farfold::detail

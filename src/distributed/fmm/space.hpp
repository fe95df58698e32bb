#pragma once

// Points on the host, and the coordinates in which ranks share them out.

#include <cmath>
#include <vector>

#include "core/point_array.hpp"
#include "lattice/lattice.hpp"
#include "strided.hpp"

namespace farfold::detail {

/// A point as the caller gave it, and its softening.
struct PointSite {
  Point x;
  double radius;
};

using Sites = std::vector<PointSite>;

/// A box around some placed points, and their largest radius.
struct Region {
  Point low = {INFINITY, INFINITY, INFINITY};
  Point high = {-INFINITY, -INFINITY, -INFINITY};
  double radius = 0;
  double padding = 0;  ///< to whole units of a message

  void include(const Region& other) {
    for (int axis = 0; axis < 3; ++axis) {
      low[axis] = other.low[axis] < low[axis] ? other.low[axis] : low[axis];
      high[axis] = other.high[axis] > high[axis] ? other.high[axis] : high[axis];
    }
    radius = other.radius > radius ? other.radius : radius;
  }
};

/// A placed point has no anisotropy, and lies in one cell of the lattice.
class SharedSpace {
 public:
  SharedSpace(const PointMap& map, const Lattice& lattice) : map_(map), lattice_(lattice) {}

  [[nodiscard]] const PointMap& map() const { return map_; }
  [[nodiscard]] const Lattice& lattice() const { return lattice_; }

  [[nodiscard]] Point place(Point x) const {
    if (map_.is_set) x = {dot(row(0), x), dot(row(1), x), dot(row(2), x)};
    if (!lattice_.is_set()) return x;
    Point counts{};
    for (int axis = 0; axis < 3; ++axis) {
      if (lattice_.repeats[axis]) counts[axis] = -std::floor(lattice_.fraction(x, axis));
    }
    return lattice_.shifted(x, counts);
  }

  /// One that the caller could have given for a placed point.
  [[nodiscard]] Point given(const Point& placed) const {
    if (!map_.is_set) return placed;
    const double volume = dot(row(0), cross(row(1), row(2)));
    Point x{};
    for (int i = 0; i < 3; ++i) {
      const Point column = cross(row((i + 1) % 3), row((i + 2) % 3));
      for (int axis = 0; axis < 3; ++axis) x[axis] += placed[i] * (column[axis] / volume);
    }
    return x;
  }

  /// All trees have one root: the cube of this half width around 0. It's a power of two, so that
  /// the centres of cells are exact.
  double half_width = 1;
  /// The longest side of the box around the placed points of all ranks.
  double extent = 0;
  /// In a periodic cell: those of all ranks' points, and the distance within which two may be
  /// copies.
  Digits digits = Digits::as_shown;
  double copy_distance = 0;

 private:
  [[nodiscard]] Point row(int i) const { return std::to_array(map_.matrix[i]); }

  PointMap map_;
  Lattice lattice_;
};

}  // namespace farfold::detail

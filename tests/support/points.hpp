#pragma once

#include <vector>

#include "support/charges.hpp"

namespace farfold::test {

using Points = std::vector<Point>;

/// The integer points from the origin, which comes first, to (x, y, z).
inline Points lattice(int x, int y, int z) {
  Points points;
  for (int i = 0; i <= x; ++i) {
    for (int j = 0; j <= y; ++j) {
      for (int k = 0; k <= z; ++k) points.push_back({1.0 * i, 1.0 * j, 1.0 * k});
    }
  }
  return points;
}

inline Points with(Points points, const Point& another) {
  points.push_back(another);
  return points;
}

}  // namespace farfold::test

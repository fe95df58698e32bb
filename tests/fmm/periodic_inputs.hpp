#pragma once

// Points and charges for periodic boxes.

#include "fmm/harness.hpp"

namespace farfold::test {

inline constexpr Point unit_box = {1, 1, 1};

/// Uniform in the box, and over `height` along an open axis.
inline Points fill(const Point& period, int count, double height = 1, std::uint64_t seed = 1) {
  Random random(seed);
  Points points(count);
  for (Point& point : points) {
    for (int axis = 0; axis < 3; ++axis) {
      point[axis] = (uniform(random) + 1) / 2 * (period[axis] == 0 ? height : period[axis]);
    }
  }
  return points;
}

/// Their sum is exactly 0, also in float. `count` is even.
inline Values neutral_charges(std::size_t count, std::uint64_t seed = 2) {
  Values charges = signed_charges(count, seed);
  for (std::size_t i = 0; i < count / 2; ++i) charges[count - 1 - i] = -charges[i];
  return charges;
}

}  // namespace farfold::test

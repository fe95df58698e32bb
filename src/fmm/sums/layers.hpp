#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "lattice/lattice.hpp"

namespace farfold::detail {

/// A lattice as points in a line (layer 0), lines in a plane (1) and planes in a stack (2). The
/// shortest vector comes first, and open axes last.
struct Layers {
  explicit Layers(const Lattice& given) : lattice(given), periods(given.periods()) {
    const Point lengths = lattice.lengths();
    std::ranges::sort(axes, {}, [&](int axis) {
      return std::pair(lattice.repeats[axis] ? lengths[axis] : HUGE_VAL, axis);
    });
    for (int layer = 0; layer < 3; ++layer) {
      Point& normal = normals[layer];
      normal = vector(layer);
      for (int below = 0; below < layer; ++below) {
        const double along = dot(normal, normals[below]);
        for (int i = 0; i < 3; ++i) normal[i] -= along * normals[below][i];
      }
      heights[layer] = std::hypot(normal[0], normal[1], normal[2]);
      for (double& value : normal) value /= heights[layer];
    }
  }

  [[nodiscard]] const Point& vector(int layer) const { return lattice.vectors[axes[layer]]; }
  [[nodiscard]] const Point& dual(int layer) const { return lattice.duals[axes[layer]]; }
  [[nodiscard]] bool repeats(int layer) const { return layer < periods; }
  [[nodiscard]] double shortest() const { return heights[0]; }

  Lattice lattice;
  int periods;
  std::array<int, 3> axes = {0, 1, 2};  ///< the lattice's
  /// Gram and Schmidt's: the unit vector across a layer's lines or planes, and their distance.
  std::array<Point, 3> normals{};
  Point heights{};
};

inline Point scaled(const Point& x, double factor) {
  return {factor * x[0], factor * x[1], factor * x[2]};
}

}  // namespace farfold::detail

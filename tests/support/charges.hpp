#pragma once

// Seeded random charges, and the multipoles that they make.

#include <array>
#include <cstddef>
#include <random>
#include <vector>

#include "farfold/operators.hpp"

namespace farfold::test {

using Random = std::mt19937_64;
using Point = std::array<double, 3>;

/// Uniform in [-1, 1].
inline double uniform(Random& random) {
  return std::uniform_real_distribution<double>(-1, 1)(random);
}

inline Point uniform_point(Random& random) {
  return {uniform(random), uniform(random), uniform(random)};
}

/// [node]: the Lagrange polynomials of `nodes` at `x`.
inline std::vector<double> lagrange(const std::vector<double>& nodes, double x) {
  std::vector<double> values(nodes.size(), 1);
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    for (std::size_t j = 0; j < nodes.size(); ++j) {
      if (j != i) values[i] *= (x - nodes[j]) / (nodes[i] - nodes[j]);
    }
  }
  return values;
}

/// Adds a charge at `place`, in the cell [-1, 1]^3, to that cell's multipole.
inline void add_charge(int order, const Point& place, double charge, double* multipole) {
  const std::vector<double> nodes = chebyshev_nodes(order);
  const std::array weights{lagrange(nodes, place[0]), lagrange(nodes, place[1]),
                           lagrange(nodes, place[2])};
  for (const double x : weights[0]) {
    for (const double y : weights[1]) {
      for (const double z : weights[2]) *multipole++ += charge * x * y * z;
    }
  }
}

}  // namespace farfold::test

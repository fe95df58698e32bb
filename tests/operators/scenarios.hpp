#pragma once

// Measures the error of compressed operators against dense ones, on multipoles made from charges.

#include <array>
#include <functional>
#include <random>
#include <string>
#include <vector>

#include "farfold/operators.hpp"

namespace farfold::test {

using Random = std::mt19937_64;
using Point = std::array<double, 3>;

/// Uniform in [-1, 1].
double uniform(Random& random);
Point uniform_point(Random& random);

/// How cells are filled, and which of a target's standard list exist.
struct Scenario {
  std::string name;
  /// A charge's place in the cell [-1, 1]^3.
  std::function<Point(Random&)> place = uniform_point;
  int charges = 32;
  bool one_sign = false;
  std::function<bool(const Offset&)> uses = [](const Offset&) { return true; };
};

/// [scenario]: the relative L2 error with the leading `rank` modes, over `targets` random targets.
std::vector<double> measure_errors(const Operators& operators, int level, int rank,
                                   const std::vector<Scenario>& scenarios, int targets = 32);

}  // namespace farfold::test

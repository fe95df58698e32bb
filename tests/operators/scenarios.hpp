#pragma once

// Measures the error of compressed operators against dense ones, on multipoles made from charges.

#include <functional>
#include <string>
#include <vector>

#include "farfold/operators.hpp"
#include "support/charges.hpp"

namespace farfold::test {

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

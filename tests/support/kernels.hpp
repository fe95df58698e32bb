#pragma once

#include <cmath>

#include "farfold/kernel.hpp"

namespace farfold::test {

inline double norm(double x, double y, double z) { return std::sqrt(x * x + y * y + z * z); }

/// Has no symmetry at all, so a transposed or mirrored operator differs.
inline Kernel skewed_kernel() {
  return Kernel(
      [](double x, double y, double z) {
        return (1 + (0.5 * x - 0.3 * y + 0.1 * z) / norm(x, y, z)) / norm(x, y, z);
      },
      {.name = "skewed"});
}

/// x / r^3
inline Kernel dipole_kernel() {
  return Kernel([](double x, double y, double z) { return x / std::pow(norm(x, y, z), 3); },
                {"dipole", -2, {Parity::odd, Parity::even, Parity::even}});
}

/// y z / r^3, stretched so that no two axes are alike.
inline Kernel shear_kernel() {
  return Kernel(
      [](double x, double y, double z) { return y * z / std::pow(norm(x, 1.1 * y, 1.2 * z), 3); },
      {"shear", -1, {Parity::even, Parity::odd, Parity::odd}});
}

}  // namespace farfold::test

#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "farfold/kernel.hpp"

namespace farfold::bench {

/// The forms that `make_kernel` takes, as a list for a message.
std::string kernel_names();

/// The built-in kernel that NAME[:PARAMETER[,PARAMETER]] stands for.
Kernel make_kernel(const std::string& text);

/// The reals that a source carries, and that a target receives.
inline int source_reals(const Kernel& kernel) {
  return kernel.source_components() * (kernel.is_complex() ? 2 : 1);
}
inline int target_reals(const Kernel& kernel) {
  return kernel.target_components() * (kernel.is_complex() ? 2 : 1);
}

/// [rhs][point][real] from one charge a point: a point's further values are the charges of the
/// points after it.
template <class Real>
std::vector<Real> spread_charges(std::span<const Real> charges, int reals, int nrhs = 1) {
  std::vector<Real> values;
  values.reserve(charges.size() * reals * nrhs);
  for (std::size_t rhs = 0; rhs < static_cast<std::size_t>(nrhs); ++rhs) {
    for (std::size_t point = 0; point < charges.size(); ++point) {
      for (int i = 0; i < reals; ++i) {
        values.push_back(charges[(point + rhs * reals + i) % charges.size()]);
      }
    }
  }
  return values;
}

}  // namespace farfold::bench

#pragma once

#include <cstddef>

#include "farfold/kernel.hpp"

namespace farfold::detail {

struct KernelAccess {
  /// Null for a plain callable.
  static const std::shared_ptr<const Direct>& direct(const Kernel& kernel) {
    return kernel.direct_;
  }
  static std::shared_ptr<const Direct>& direct(Kernel& kernel) { return kernel.direct_; }

  /// values[i] = K(x[i], y[i], z[i]).
  /// @throws Error `not_finite` for NaN or Inf, and `invalid_argument` if the callable throws.
  static void evaluate(const Kernel& kernel, const double* x, const double* y, const double* z,
                       std::size_t count, double* values);
};

}  // namespace farfold::detail

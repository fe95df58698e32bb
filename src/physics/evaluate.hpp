#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <optional>

#include "farfold/kernel.hpp"
#include "physics/shape.hpp"

namespace farfold::detail {

/// The kernel base(matrix * r). The base has no anisotropy of its own.
struct Anisotropy {
  std::array<std::array<double, 3>, 3> matrix;
  Kernel base;
};

struct KernelAccess {
  static const KernelShape& shape(const Kernel& kernel);
  static std::optional<Anisotropy> anisotropy(const Kernel& kernel);

  /// Fills `values` as `evaluate` says.
  using Evaluate = decltype(Kernel::evaluate_);
  static Kernel make(const KernelShape& shape, KernelTraits traits, Evaluate function);
  static Kernel with_shape(const Kernel& kernel, const KernelShape& shape) {
    return make(shape, kernel.traits_, kernel.evaluate_);
  }

  /// values[(t * shape.sources + s) * count + i] = K(x[i], y[i], z[i]) from s to t.
  /// @throws Error `not_finite` for NaN or Inf, and `invalid_argument` if the callable throws.
  static void evaluate(const Kernel& kernel, const double* x, const double* y, const double* z,
                       std::size_t count, double* values);
};

}  // namespace farfold::detail

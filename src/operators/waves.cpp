#include "operators/waves.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <sstream>

#include "core/fail.hpp"
#include "farfold/operators.hpp"
#include "physics/evaluate.hpp"

namespace farfold::detail {
namespace {

/// With more, `max_order` interpolates a wave to few digits, and the ranks are in the thousands.
constexpr double most_wavelengths = 3;

/// [axis]: the length that the kernel sees in a unit step along it.
std::array<double, 3> stretches(const Kernel& kernel) {
  std::array<double, 3> lengths = {1, 1, 1};
  if (const auto anisotropy = KernelAccess::anisotropy(kernel)) {
    const auto& [x, y, z] = anisotropy->matrix;
    for (int axis = 0; axis < 3; ++axis) lengths[axis] = std::hypot(x[axis], y[axis], z[axis]);
  }
  return lengths;
}

}  // namespace

double wavelengths(const Kernel& kernel, double width) {
  return std::abs(KernelAccess::shape(kernel).wavenumber.real()) * width *
         std::ranges::max(stretches(kernel)) / (2 * std::numbers::pi);
}

void check_wavelengths(const Kernel& kernel, double width, double tolerance, double widest) {
  const double waves = wavelengths(kernel, width);
  if (waves <= most_wavelengths) return;
  const std::complex k = KernelAccess::shape(kernel).wavenumber;
  if (std::exp(-k.imag() * width * std::ranges::min(stretches(kernel))) < tolerance) return;
  std::ostringstream limit;
  if (widest == 0) {
    limit << "order " << max_order << ", which is the limit, resolves no more than "
          << most_wavelengths;
  } else {
    limit << "plane waves serve no more than " << widest;
  }
  fail(ErrorCode::unreachable_tolerance, "kernel '", kernel.traits().name, "' has the wavenumber ",
       k.real(), ", so cells of width ", width, " span ", waves, " wavelengths, but ", limit.str());
}

}  // namespace farfold::detail

#include <cmath>
#include <string>
#include <string_view>
#include <utility>

#include "core/fail.hpp"
#include "farfold/kernel.hpp"

namespace farfold {
namespace {

/// The length of a vector, also where its square would leave the range of a double.
double length(double x, double y, double z, double w = 0) {
  const double square = x * x + y * y + z * z + w * w;
  if (square > 1e-290 && square < 1e290) [[likely]] {
    return std::sqrt(square);
  }
  return std::hypot(std::hypot(x, y), std::hypot(z, w));
}

KernelTraits radial(std::string name) {
  return {.name = std::move(name), .parity = {Parity::even, Parity::even, Parity::even}};
}

Kernel inverse_distance(std::string name) {
  KernelTraits traits = radial(std::move(name));
  traits.homogeneity = -1;
  return Kernel([](double x, double y, double z) { return 1 / length(x, y, z); },
                std::move(traits));
}

void require_not_negative(std::string_view name, double value) {
  if (!std::isfinite(value) || value < 0) {
    detail::fail(ErrorCode::invalid_argument, name, " is ", value,
                 ", but must be finite and not negative");
  }
}

}  // namespace

Kernel Kernel::laplace() { return inverse_distance("laplace"); }

Kernel Kernel::yukawa(double kappa) {
  require_not_negative("kappa", kappa);
  if (kappa == 0) return inverse_distance("yukawa");
  return Kernel(
      [kappa](double x, double y, double z) {
        const double r = length(x, y, z);
        return std::exp(-kappa * r) / r;
      },
      radial("yukawa"));
}

Kernel Kernel::gaussian(double sigma) {
  if (!std::isfinite(sigma) || sigma <= 0) {
    detail::fail(ErrorCode::invalid_argument, "sigma is ", sigma,
                 ", but must be finite and positive");
  }
  return Kernel(
      [sigma](double x, double y, double z) {
        const double s = length(x, y, z) / sigma;
        return std::exp(-0.5 * s * s);
      },
      radial("gaussian"));
}

Kernel Kernel::plummer(double epsilon) {
  require_not_negative("epsilon", epsilon);
  if (epsilon == 0) return inverse_distance("plummer");
  return Kernel([epsilon](double x, double y, double z) { return 1 / length(x, y, z, epsilon); },
                radial("plummer"));
}

}  // namespace farfold

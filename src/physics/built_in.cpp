#include <cmath>
#include <string>
#include <string_view>
#include <utility>

#include "core/fail.hpp"
#include "farfold/kernel.hpp"
#include "physics/functors.hpp"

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

/// The operators take `exact`, which holds for any distance that a double can have. The direct
/// interaction takes `functor`, which is made for speed.
template <class Functor, class Exact>
Kernel built_in(const Functor& functor, Exact exact, KernelTraits traits) {
  auto direct = std::make_shared<detail::Direct>(detail::cpu_half(functor));
#if FARFOLD_WITH_CUDA
  detail::add_cuda_half(functor, *direct);
#endif
  return detail::with_direct(Kernel(exact, std::move(traits)), std::move(direct));
}

Kernel inverse_distance(std::string name) {
  KernelTraits traits = radial(std::move(name));
  traits.homogeneity = -1;
  return built_in(
      detail::Laplace{}, [](double x, double y, double z) { return 1 / length(x, y, z); },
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
  return built_in(
      detail::Yukawa{kappa},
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
  return built_in(
      detail::Gaussian{-0.5 / (sigma * sigma)},
      [sigma](double x, double y, double z) {
        const double s = length(x, y, z) / sigma;
        return std::exp(-0.5 * s * s);
      },
      radial("gaussian"));
}

Kernel Kernel::plummer(double epsilon) {
  require_not_negative("epsilon", epsilon);
  if (epsilon == 0) return inverse_distance("plummer");
  return built_in(
      detail::Plummer{epsilon * epsilon},
      [epsilon](double x, double y, double z) { return 1 / length(x, y, z, epsilon); },
      radial("plummer"));
}

}  // namespace farfold

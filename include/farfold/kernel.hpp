#pragma once

#include <array>
#include <complex>
#include <concepts>
#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "farfold/cell.hpp"

namespace farfold {
class Kernel;

namespace detail {
struct KernelAccess;
struct KernelShape;
}  // namespace detail

/// How a kernel behaves when one component of r changes sign.
enum class Parity { none, even, odd };

/// What the author of a kernel knows about it. Each claim is checked when operators are built.
struct KernelTraits {
  /// Appears in messages only.
  std::string name = "custom";
  /// h in K(a r) = a^h K(r). With it, one set of operators serves every level.
  std::optional<double> homogeneity = std::nullopt;
  /// Along x, y and z. `Method::folded` needs all three. A matrix is even where the mirror changes
  /// only the signs of some of its rows and columns.
  std::array<Parity, 3> parity = {Parity::none, Parity::none, Parity::none};
  /// What a pair at distance zero adds, on a matrix's diagonal. By default K(0) if that is finite,
  /// and else 0.
  std::optional<double> at_zero = std::nullopt;
};

/// A function K of r = target - source, smooth away from r = 0. It takes a source's components to a
/// target's. Complex values are interleaved: the real part, then the imaginary one.
class Kernel {
 public:
  /// 1 / |r|, with no 4 pi.
  static Kernel laplace();
  /// exp(-kappa |r|) / |r|, for kappa >= 0.
  static Kernel yukawa(double kappa);
  /// exp(-|r|^2 / (2 sigma^2)), for sigma > 0.
  static Kernel gaussian(double sigma);
  /// 1 / sqrt(|r|^2 + epsilon^2), for epsilon >= 0.
  static Kernel plummer(double epsilon);

  /// exp(i k |r|) / |r|, complex, for a wavenumber whose imaginary part is not negative.
  static Kernel helmholtz(std::complex<double> k);
  /// I / |r| + r r^T / |r|^3, from a force to a velocity.
  static Kernel stokeslet();
  /// -6 r_i r_j r_k / |r|^5, from the 9 components 3 j + k of a stress to a velocity.
  static Kernel stresslet();
  /// From a vorticity w to the velocity w x r / (|r|^2 + sigma^2)^(3/2), for sigma >= 0.
  static Kernel biot_savart(double sigma);
  /// The Matern covariance of variance 1 in s = sqrt(2 nu) |r| / length, for nu = 1/2, 3/2 or 5/2.
  static Kernel matern(double nu, double length);
  /// sqrt(|r|^2 + c^2), for c >= 0.
  static Kernel multiquadric(double c);
  /// |r|, |r|^2 log |r| or |r|^3, for k = 1, 2 or 3.
  static Kernel polyharmonic(int k);

  /// Any callable `double(double x, double y, double z)`. It is copied, and is called on the host
  /// from several threads at once. In `Fmm` it gives potentials on the CPU; a formula
  /// (farfold/formula.hpp) adds derivatives and CUDA.
  template <std::invocable<double, double, double> Function>
  explicit Kernel(Function function, KernelTraits traits = {})
      : traits_(std::move(traits)),
        evaluate_([function = std::move(function)](const double* x, const double* y,
                                                   const double* z, std::size_t count,
                                                   double* values) {
          for (std::size_t i = 0; i < count; ++i) values[i] = function(x[i], y[i], z[i]);
        }) {}

  [[nodiscard]] const KernelTraits& traits() const noexcept { return traits_; }

  /// A complex value counts as one component.
  [[nodiscard]] int source_components() const noexcept;
  [[nodiscard]] int target_components() const noexcept;
  [[nodiscard]] bool is_complex() const noexcept;

  /// The kernel K(matrix * r), for an invertible matrix given by rows. Components are not mixed.
  [[nodiscard]] Kernel with_anisotropy(const std::array<std::array<double, 3>, 3>& matrix) const;

  /// [target component][source component], and then for a complex kernel [part]
  [[nodiscard]] std::vector<double> values(double x, double y, double z) const;
  /// @throws Error `unsupported` unless the kernel is a real scalar.
  [[nodiscard]] double operator()(double x, double y, double z) const;

 private:
  friend struct detail::KernelAccess;

  KernelTraits traits_;
  std::function<void(const double*, const double*, const double*, std::size_t, double*)> evaluate_;
  /// Null for a plain callable.
  std::shared_ptr<const detail::KernelShape> shape_;
};

}  // namespace farfold

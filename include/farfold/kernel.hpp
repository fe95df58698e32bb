#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>

namespace farfold {
class Kernel;

namespace detail {
struct Direct;
struct KernelAccess;
Kernel with_direct(Kernel kernel, std::shared_ptr<const Direct> direct);
}  // namespace detail

/// How a kernel behaves when one component of r changes sign.
enum class Parity { none, even, odd };

/// What the author of a kernel knows about it. Each claim is checked when operators are built.
struct KernelTraits {
  /// Appears in messages only.
  std::string name = "custom";
  /// h in K(a r) = a^h K(r). With it, one set of operators serves every level.
  std::optional<double> homogeneity = std::nullopt;
  /// Along x, y and z. `Method::folded` needs all three.
  std::array<Parity, 3> parity = {Parity::none, Parity::none, Parity::none};
  /// What a pair at distance zero adds. By default K(0) if that is finite, and else 0.
  std::optional<double> at_zero = std::nullopt;
};

/// A function K of r = target - source, smooth away from r = 0.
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

  /// Any callable `double(double x, double y, double z)`. It is copied, and is called on the host
  /// from several threads at once. In `Fmm` it gives potentials on the CPU; `make_kernel` in
  /// farfold/functor.hpp adds gradients and CUDA.
  template <std::invocable<double, double, double> Function>
  explicit Kernel(Function function, KernelTraits traits = {})
      : traits_(std::move(traits)),
        evaluate_([function = std::move(function)](const double* x, const double* y,
                                                   const double* z, std::size_t count,
                                                   double* values) {
          for (std::size_t i = 0; i < count; ++i) values[i] = function(x[i], y[i], z[i]);
        }) {}

  [[nodiscard]] const KernelTraits& traits() const noexcept { return traits_; }

  [[nodiscard]] double operator()(double x, double y, double z) const {
    double value = 0;
    evaluate_(&x, &y, &z, 1, &value);
    return value;
  }

 private:
  friend struct detail::KernelAccess;

  KernelTraits traits_;
  std::function<void(const double*, const double*, const double*, std::size_t, double*)> evaluate_;
  std::shared_ptr<const detail::Direct> direct_;
};

}  // namespace farfold

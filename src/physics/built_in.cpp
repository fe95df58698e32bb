// Each kernel is given twice. The operators take its exact values, and the direct interaction takes
// a functor or a formula that is made for speed.

#include <array>
#include <cmath>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "core/fail.hpp"
#include "farfold/kernel.hpp"
#include "formula/symbolic.hpp"
#include "physics/exact.hpp"
#include "physics/functors.hpp"

namespace farfold {
namespace {

using detail::Direct;
using detail::exact_values;
using detail::Family;
using detail::KernelShape;
using detail::Sample;
using detail::Symbolic;

Formula square() { return detail::FormulaAccess::variable(detail::variable::square); }

template <class Definition>
Direct traced(const Definition& definition, Direct direct = {}) {
  detail::PairFormula pair = Symbolic::of(definition)->plain();
  pair.as_written = true;
  direct.formula = std::make_shared<const Symbolic>(std::move(pair));
  return direct;
}

template <class Functor>
Direct compiled(const Functor& functor) {
  Direct direct = detail::cpu_half(functor);
#if FARFOLD_WITH_CUDA
  detail::add_cuda_half(functor, direct);
#endif
  return traced(functor(square()), std::move(direct));
}

Kernel built_in(std::string name, std::optional<double> homogeneity, Direct direct,
                detail::KernelAccess::Evaluate exact, const KernelShape& shape = {}) {
  KernelTraits traits{std::move(name), homogeneity, {Parity::even, Parity::even, Parity::even}};
  return detail::with_direct(detail::KernelAccess::make(shape, std::move(traits), std::move(exact)),
                             std::make_shared<const Direct>(std::move(direct)));
}

std::optional<double> if_so(bool condition, double homogeneity) {
  return condition ? std::optional(homogeneity) : std::nullopt;
}

/// A reciprocal kernel whose targets receive a vector.
KernelShape between_vectors(const decltype(KernelShape::source_parity)& source_parity,
                            Family family) {
  return {.sources = 3,
          .targets = 3,
          .source_parity = source_parity,
          .target_parity = {4, 2, 1},
          .family = family,
          .is_reciprocal = true};
}

auto inverse_length(double core) {
  return exact_values([](const auto& at) { return std::array{1 / at.length}; }, core);
}

Kernel inverse_distance(std::string name) {
  return built_in(std::move(name), -1, compiled(detail::Laplace{}), inverse_length(0),
                  {.family = Family::laplace});
}

Kernel distance(std::string name, double core) {
  return built_in(std::move(name), if_so(core == 0, 1), traced(sqrt(square() + core * core)),
                  exact_values([](const auto& at) { return std::array{at.length}; }, core));
}

void require_not_negative(std::string_view name, double value) {
  if (!std::isfinite(value) || value < 0) {
    detail::fail(ErrorCode::invalid_argument, name, " is ", value,
                 ", but must be finite and not negative");
  }
}

void require_positive(std::string_view name, double value) {
  if (!std::isfinite(value) || value <= 0) {
    detail::fail(ErrorCode::invalid_argument, name, " is ", value,
                 ", but must be finite and positive");
  }
}

struct Stresslet {
  static constexpr int inputs = 9;
  static constexpr int outputs = 3;

  static void add(const Formula (&r)[3], const Formula& s, const Formula* stress, Formula* sums) {
    const Formula n[3] = {r[0] * rsqrt(s), r[1] * rsqrt(s), r[2] * rsqrt(s)};
    const auto along = [&](const Formula* v) { return n[0] * v[0] + n[1] * v[1] + n[2] * v[2]; };
    const Formula traction[3] = {along(stress), along(stress + 3), along(stress + 6)};
    for (int i = 0; i < 3; ++i) sums[i] = n[i] * (along(traction) * (-6 / s));
  }
};

struct BiotSavart {
  static constexpr int inputs = 3;
  static constexpr int outputs = 3;

  double sigma;

  void add(const Formula (&r)[3], const Formula& s, const Formula* w, Formula* sums) const {
    const Formula inverse = rsqrt(s + sigma * sigma);
    for (int i = 0; i < 3; ++i) {
      const int j = (i + 1) % 3;
      const int k = (i + 2) % 3;
      sums[i] = (w[j] * (r[k] * inverse) - w[k] * (r[j] * inverse)) * (inverse * inverse);
    }
  }
};

/// The Matern covariance of nu = order + 1/2, in s = rate r. Its derivatives by r^2 are those of
/// lower orders, which the rules of differentiation would find only as differences that cancel.
Formula matern_formula(int order, double rate) {
  const auto with_slope = detail::FormulaAccess::with_slope;
  const Formula s = rate * sqrt(square());
  const Formula half = exp(-s);
  if (order == 0) return half;
  const Formula three_halves = with_slope((1 + s) * half, -rate * rate / 2 * half);
  if (order == 1) return three_halves;
  return with_slope((1 + s + s * s / 3) * half, -rate * rate / 6 * three_halves);
}

}  // namespace

Kernel Kernel::laplace() { return inverse_distance("laplace"); }

Kernel Kernel::yukawa(double kappa) {
  require_not_negative("kappa", kappa);
  if (kappa == 0) return inverse_distance("yukawa");
  const auto exact = [kappa](const auto& at) {
    return std::array{exp(-kappa * at.length) / at.length};
  };
  return built_in("yukawa", {}, compiled(detail::Yukawa{kappa}), exact_values(exact),
                  {.family = Family::yukawa, .kappa = kappa});
}

Kernel Kernel::gaussian(double sigma) {
  require_positive("sigma", sigma);
  const auto exact = [sigma](const auto& at) {
    const auto s = at.length / sigma;
    return std::array{exp(-0.5 * s * s)};
  };
  return built_in("gaussian", {}, compiled(detail::Gaussian{-0.5 / (sigma * sigma)}),
                  exact_values(exact));
}

Kernel Kernel::plummer(double epsilon) {
  require_not_negative("epsilon", epsilon);
  if (epsilon == 0) return inverse_distance("plummer");
  return built_in("plummer", {}, compiled(detail::Plummer{epsilon * epsilon}),
                  inverse_length(epsilon));
}

Kernel Kernel::helmholtz(std::complex<double> k) {
  if (!std::isfinite(k.real())) {
    detail::fail(ErrorCode::invalid_argument, "k is ", k, ", but must be finite");
  }
  require_not_negative("the imaginary part of k", k.imag());
  const auto exact = [k]<class N>(const Sample<N>& at) {
    const N size = (k.imag() == 0 ? N(1) : exp(-k.imag() * at.length)) / at.length;
    const N real = size * cos(k.real() * at.length);
    const N imaginary = size * sin(k.real() * at.length);
    return std::array{real, -imaginary, imaginary, real};
  };
  const detail::Helmholtz pair{k.real(), k.imag()};
  return built_in(
      "helmholtz", if_so(k == 0.0, -1), traced(pair, detail::potential_on_cpu(pair)),
      exact_values(exact),
      {.sources = 2, .targets = 2, .is_complex = true, .is_reciprocal = true, .wavenumber = k});
}

Kernel Kernel::stokeslet() {
  const auto exact = []<class N>(const Sample<N>& at) {
    const N inverse = 1 / at.length;
    const N n[3] = {at.r[0] * inverse, at.r[1] * inverse, at.r[2] * inverse};
    std::array<N, 9> k;
    for (int e = 0; e < 9; ++e) k[e] = ((e % 4 == 0 ? 1 : 0) + n[e / 3] * n[e % 3]) * inverse;
    return k;
  };
  const detail::Stokeslet pair;
  return built_in("stokeslet", -1, traced(pair, detail::potential_on_cpu(pair)),
                  exact_values(exact), between_vectors({4, 2, 1}, Family::stokeslet));
}

Kernel Kernel::stresslet() {
  const auto exact = []<class N>(const Sample<N>& at) {
    const N inverse = 1 / at.length;
    const N n[3] = {at.r[0] * inverse, at.r[1] * inverse, at.r[2] * inverse};
    std::array<N, 27> k;
#pragma GCC unroll 1
    for (int e = 0; e < 27; ++e) k[e] = -6 * n[e / 9] * n[e / 3 % 3] * n[e % 3] * inverse * inverse;
    return k;
  };
  return built_in("stresslet", -2, traced(Stresslet{}), exact_values(exact),
                  {9, 3, false, {0, 6, 5, 6, 0, 3, 5, 3, 0}, {4, 2, 1}});
}

Kernel Kernel::biot_savart(double sigma) {
  require_not_negative("sigma", sigma);
  const auto exact = []<class N>(const Sample<N>& at) {
    const N inverse = 1 / at.length;
    const auto f = [&](int axis) { return at.r[axis] * inverse * inverse * inverse; };
    return std::array<N, 9>{0, f(2), -f(1), -f(2), 0, f(0), f(1), -f(0), 0};
  };
  // The vorticity is a pseudovector: the mirrors of the two other axes negate a component.
  return built_in("biot_savart", if_so(sigma == 0, -2), traced(BiotSavart{sigma}),
                  exact_values(exact, sigma), between_vectors({3, 5, 6}, Family::other));
}

Kernel Kernel::matern(double nu, double length) {
  if (nu != 0.5 && nu != 1.5 && nu != 2.5) {
    detail::fail(ErrorCode::invalid_argument, "nu is ", nu, ", but must be 0.5, 1.5 or 2.5");
  }
  require_positive("length", length);
  const double root = std::sqrt(2 * nu);
  const double linear = nu > 1 ? 1 : 0;
  const double quadratic = nu > 2 ? 1.0 / 3 : 0;
  const auto exact = [=]<class N>(const Sample<N>& at) {
    // Further out the exponential is 0, and the polynomial might overflow.
    const N s = min(root * (at.length / length), N(1000));
    return std::array{(1 + s * (linear + s * quadratic)) * exp(-s)};
  };
  return built_in("matern", {}, traced(matern_formula(static_cast<int>(nu), root / length)),
                  exact_values(exact));
}

Kernel Kernel::multiquadric(double c) {
  require_not_negative("c", c);
  return distance("multiquadric", c);
}

Kernel Kernel::polyharmonic(int k) {
  if (k < 1 || k > 3)
    detail::fail(ErrorCode::invalid_argument, "k is ", k, ", but must be 1, 2 or 3");
  if (k == 1) return distance("polyharmonic", 0);
  const auto exact = [k](const auto& at) {
    const auto& r = at.length;
    return std::array{where_positive(r, r * r * (k == 2 ? log(r) : r))};
  };
  return built_in("polyharmonic", if_so(k == 3, 3),
                  traced(k == 2 ? 0.5 * square() * log(square()) : pow(square(), 1.5)),
                  exact_values(exact));
}

}  // namespace farfold

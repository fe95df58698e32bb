#pragma once

// Ewald's split of exp(-kappa r) / r, for kappa >= 0. Lengths are in units of the cutoff.
//
// The smooth part is the kernel convolved with a Kaiser-Bessel window, so the rest ends at the
// cutoff. The window's transform has fallen to about exp(-band) where k^2 + kappa^2 = band^2. A
// Gaussian would get there at twice that wavenumber, and take eight times the modes.

#include <cmath>
#include <numbers>

#include "farfold/cell.hpp"

namespace farfold::detail {

struct Split {
  double band;
  double kappa;

  /// Whether a mode with this k^2 counts.
  [[nodiscard]] FARFOLD_HOST_DEVICE bool holds(double square) const {
    return square + kappa * kappa < band * band;
  }

  /// The window's transform at a k^2 that counts. It's 1 at the kernel's pole.
  [[nodiscard]] FARFOLD_HOST_DEVICE double window(double square) const {
    const double s = root(square);
    return band / s * std::exp(-(square + kappa * kappa) / (s + band)) * std::expm1(-2 * s) /
           std::expm1(-2 * band);
  }

  /// The derivative of its logarithm by k^2.
  [[nodiscard]] FARFOLD_HOST_DEVICE double window_slope(double square) const {
    const double s = root(square);
    return (1 / s - 1 / std::tanh(s)) / (2 * s);
  }

 private:
  [[nodiscard]] FARFOLD_HOST_DEVICE double root(double square) const {
    return std::sqrt(std::fmax(band * band - kappa * kappa - square, 1e-8));
  }
};

/// (-1/r d/dr)^n of the smooth part within the cutoff, as polynomials in 2 r^2 - 1.
struct SmoothPart {
  static constexpr int most_orders = 5;
  static constexpr int most_terms = 48;

  int terms;
  double coefficients[most_orders][most_terms];
};

/// For n < `orders`, with up to `most_terms`.
SmoothPart smooth_part(const Split& split, int orders, int most_terms);

/// The Bessel functions of order 0 and 1.
struct BesselPair {
  double zero, one;
};

/// J, to rounding. CUDA's own are good to only 5e-12.
FARFOLD_HOST_DEVICE inline BesselPair bessel_j(double x) {
  constexpr double pi = std::numbers::pi;
  if (x < 20) {
    constexpr int nodes = 16;
    BesselPair sum = {0, 0};
    for (int i = 0; i < nodes; ++i) {
      const double sine = std::sin(pi / 2 * (i + 0.5) / nodes);
      sum.zero += std::cos(x * sine) / nodes;
      sum.one += std::sin(x * sine) * sine / nodes;
    }
    return sum;
  }
  // Hankel's expansion, from the cosine and the sine of its phase, times sqrt(2).
  const auto expansion = [x](int order, double cosine, double sine) {
    double sum = 0;
    double term = 1;
    for (int k = 1; k < 40 && std::fabs(term) > 1e-17; ++k) {
      sum += term * cosine;
      term *= (4 * order - (2 * k - 1) * (2 * k - 1)) / (8 * k * x);
      const double turned = -sine;
      sine = cosine;
      cosine = turned;
    }
    return sum / std::sqrt(pi * x);
  };
  const double plus = std::sin(x) + std::cos(x);
  const double minus = std::sin(x) - std::cos(x);
  return {expansion(0, plus, minus), expansion(1, minus, -plus)};
}

/// A kernel's Fourier transform, and its derivatives by the squares of its decay and of k. Each
/// derivative is right only where its variable is not 0.
struct Transform {
  double value, by_decay, by_k;
};

/// The transform over a disc of radius 1 of 2 K0(decay r), or without decay of -2 ln(r / length).
FARFOLD_HOST_DEVICE inline Transform disc_transform(double k, double decay, double length) {
  constexpr double pi = std::numbers::pi;
  if (decay == 0 && k == 0) return {pi * (1 + 2 * std::log(length)), 0, 0};
  const double inverse = 1 / (k * k + decay * decay);
  const double whole = 4 * pi * inverse;
  if (decay > 45) return {whole, -whole * inverse, -whole * inverse};
  // K_n is the integral of exp(-decay cosh t) cosh(n t) over t > 0, which suits the trapezoid rule.
  constexpr double step = 0.1875;
  BesselPair modified = {0, 0};  // K0, and decay K1
  if (decay == 0) modified = {std::log(length), 1};
  double rest = 0;  // 1 - decay K1, without its cancellation
  for (int node = 0; decay != 0 && node < 192; ++node) {
    const double c = std::cosh((node + 0.5) * step);
    const double y = decay * c;
    if (y > 50 && k != 0) break;
    const double fall = std::exp(-y);
    modified.zero += step * fall;
    modified.one += step * fall * y;
    double series = 0;
    for (int n = 19; k == 0 && y < 1 && n > 1; --n) series = (series + 1) * y / n;
    rest += step * (y < 1 ? fall * series * y : 1 - fall * (1 + y)) / (c * c);
  }
  const BesselPair j = k == 0 ? BesselPair{1, 0} : bessel_j(k);
  const double value =
      whole * (k == 0 ? rest : 1 + k * j.one * modified.zero - j.zero * modified.one);
  const double both = whole / 2 * j.zero * modified.zero - value * inverse;
  const double ones = whole / 2 * j.one * modified.one;
  return {value, decay == 0 ? 0 : both - ones * k / (decay * decay), k == 0 ? 0 : both + ones / k};
}

/// The transform over -1 < z < 1 of 2 pi exp(-decay |z|) / decay, or without decay of -2 pi |z|, at
/// k = pi `mode`, which is whole.
FARFOLD_HOST_DEVICE inline Transform interval_transform(double mode, double decay) {
  constexpr double pi = std::numbers::pi;
  if (mode == 0 && decay == 0) return {-2 * pi, 0, 0};
  const double inverse = 1 / (pi * mode * pi * mode + decay * decay);
  const bool is_even = static_cast<long long>(mode) % 2 == 0;
  const double value = 4 * pi * inverse * (is_even ? -std::expm1(-decay) : 1 + std::exp(-decay));
  const double edge = (is_even ? 2 : -2) * pi * (decay == 0 ? -1 : std::exp(-decay) / decay);
  return {value, (edge - value) * inverse, (edge - value) * inverse};
}

}  // namespace farfold::detail

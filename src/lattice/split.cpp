#include "lattice/split.hpp"

#include <algorithm>
#include <array>
#include <span>
#include <utility>
#include <vector>

#include "lattice/quadrature.hpp"

namespace farfold::detail {
namespace {

constexpr double pi = std::numbers::pi;
using Orders = std::array<double, SmoothPart::most_orders>;

/// The spherical Bessel functions j_n(x) / x^n.
Orders spherical_bessels(double x, int orders) {
  Orders values{};
  if (x > 3) {
    values[0] = std::sin(x) / x;
    values[1] = (values[0] - std::cos(x)) / (x * x);
    for (int n = 2; n < orders; ++n) {
      values[n] = ((2 * n - 1) * values[n - 1] - values[n - 2]) / (x * x);
    }
    return values;
  }
  double first = 1;
  for (int n = 0; n < orders; ++n) {
    first /= 2 * n + 1;
    double sum = 1;
    for (int k = 14; k > 0; --k) sum = 1 - sum * x * x / (2 * k * (2 * (n + k) + 1));
    values[n] = first * sum;
  }
  return values;
}

/// A rule over k, whose weights hold the smooth part's transform. Its panels shrink towards the
/// pole at i kappa.
std::vector<QuadratureNode> wavenumbers(const Split& split) {
  std::vector<QuadratureNode> nodes;
  if (!split.holds(0)) return nodes;
  constexpr double widest = 4;
  const double kappa = split.kappa;
  const double end = std::sqrt(split.band * split.band - kappa * kappa);
  for (double low = 0; low < end;) {
    const double width = kappa == 0 ? widest : std::min(widest, std::max(low, kappa) / 2);
    add_panel(low, std::min(low + width, end), nodes);
    low += width;
  }
  for (auto& [k, weight] : nodes) {
    weight *= 2 / pi * split.window(k * k) * k * k / (k * k + kappa * kappa);
  }
  return nodes;
}

/// Turns a Chebyshev series into powers. Those of a function like exp(-a x) are well conditioned.
void expand_in_powers(std::span<double> series) {
  using Powers = std::array<long double, SmoothPart::most_terms>;
  Powers sum{}, chebyshev{1}, before{0, 1};
  for (const double coefficient : series) {
    for (std::size_t k = 0; k < series.size(); ++k) sum[k] += coefficient * chebyshev[k];
    for (std::size_t k = 0; k < series.size(); ++k) {
      before[k] = (k == 0 ? 0 : 2 * chebyshev[k - 1]) - before[k];
    }
    std::swap(before, chebyshev);
  }
  for (std::size_t k = 0; k < series.size(); ++k) series[k] = static_cast<double>(sum[k]);
}

}  // namespace

SmoothPart smooth_part(const Split& split, int orders, int most_terms) {
  const std::vector<QuadratureNode> nodes = wavenumbers(split);
  const int samples = std::min(static_cast<int>(split.band / 2) + 16, SmoothPart::most_terms);
  SmoothPart part{};
  for (int i = 0; i < samples; ++i) {
    const long double angle = std::numbers::pi_v<long double> * (i + 0.5L) / samples;
    const auto r = static_cast<double>(std::cos(angle / 2));
    std::array<long double, SmoothPart::most_orders> values{};
    for (auto [k, weight] : nodes) {
      const Orders bessels = spherical_bessels(k * r, orders);
      for (int n = 0; n < orders; ++n, weight *= k * k) values[n] += weight * bessels[n];
    }
    for (int term = 0; term < samples; ++term) {
      const long double share = (term == 0 ? 1 : 2) * std::cos(term * angle) / samples;
      for (int n = 0; n < orders; ++n) {
        part.coefficients[n][term] += static_cast<double>(share * values[n]);
      }
    }
  }
  // What a series leaves out is the same for many sources, so it must be well under the rest.
  const double least = std::max(0.02 * std::exp(-split.band), 2e-16);
  part.terms = 1;
  for (int n = 0; n < orders; ++n) {
    const double* const series = part.coefficients[n];
    for (int term = part.terms; term < std::min(samples, most_terms); ++term) {
      if (std::abs(series[term]) > least * std::abs(series[0])) part.terms = term + 1;
    }
  }
  for (auto& series : part.coefficients) {
    std::ranges::fill(std::span(series).subspan(part.terms), 0);
    expand_in_powers(std::span(series).first(part.terms));
  }
  return part;
}

}  // namespace farfold::detail

#include "fmm/waves/series.hpp"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <map>
#include <numbers>

#include "farfold/cell.hpp"

namespace farfold::detail {
namespace {

using Values = std::vector<std::complex<double>>;

constexpr std::complex<double> unit{0, 1};
constexpr double diagonal = std::numbers::sqrt3;
/// Of a wave across one cell. Past it, the squares of Bessel functions would overflow.
constexpr double most_damping = 80;
/// A row of a pattern fills the widest vector.
constexpr int least_nodes = 8;

/// h_0 to h_degree of the first kind. They grow with l, so their recurrence is stable.
Values hankel(std::complex<double> z, int degree) {
  Values h(degree + 1);
  std::complex<double> before = std::exp(unit * z) / z;
  h[0] = -unit * before;
  for (int l = 0; l < degree; ++l) {
    h[l + 1] = (2.0 * l + 1) / z * h[l] - before;
    before = h[l];
  }
  return h;
}

/// j_0 to j_degree, from their ratios. The degree is well beyond |z|.
Values bessel(std::complex<double> z, int degree) {
  Values j(degree + 2);
  for (int l = degree; l > 0; --l) j[l] = 1.0 / ((2.0 * l + 1) / z - j[l + 1]);
  j[0] = std::sin(z) / z;
  for (int l = 1; l <= degree; ++l) j[l] *= j[l - 1];
  j.pop_back();
  return j;
}

/// Distances in cell widths, each with its share of the pairs.
using Distances = std::map<double, double>;

/// Of two points in one cell, rounded up.
Distances within_a_cell() {
  constexpr int steps = 24;
  constexpr int bins = 64;
  Distances shares;
  for (int i = 0; i < steps * steps * steps; ++i) {
    const auto gap = [](int step) { return (step % steps + 0.5) / steps; };
    const double x = gap(i / steps / steps);
    const double y = gap(i / steps);
    const double z = gap(i);
    shares[std::ceil(std::hypot(x, y, z) / diagonal * bins) * diagonal / bins] +=
        8 * (1 - x) * (1 - y) * (1 - z) / (steps * steps * steps);
  }
  return shares;
}

/// Of the centres of two cells in each other's lists.
Distances between_cells() {
  const auto share = [](int step) { return std::abs(step) == 3 ? 0.5 : 1; };
  Distances shares;
  for (int offset = 0; offset < offset_count; ++offset) {
    const auto [x, y, z] = offset_at(offset);
    shares[std::sqrt(x * x + y * y + z * z)] += share(x) * share(y) * share(z) / 189;
  }
  return shares;
}

/// [l]: the mean square of `function` over the distances.
std::vector<double> mean_squares(Values (*function)(std::complex<double>, int),
                                 std::complex<double> kw, const Distances& distances, int degree) {
  std::vector<double> squares(degree + 1);
  for (const auto& [distance, share] : distances) {
    const Values values = function(kw * distance, degree);
    for (int l = 0; l <= degree; ++l) squares[l] += share * std::norm(values[l]);
  }
  return squares;
}

}  // namespace

bool is_wide(std::complex<double> kw) {
  const double waves = std::abs(kw.real()) / (2 * std::numbers::pi);
  return waves >= 1 && waves <= widest_wave_cell && kw.imag() <= most_damping;
}

// Term l is k (2l + 1) j_l(k r) h_l(k D) P_l, and the P_l are orthogonal over the directions of r.
// In the plane waves each h_l meets all j_l, which cancel only to rounding.
WaveDegree series_degree(std::complex<double> kw, WaveErrors wanted) {
  static const Distances within = within_a_cell();
  static const Distances between = between_cells();
  const int last = static_cast<int>(2 * std::abs(kw)) + 80;
  const std::vector<double> regular = mean_squares(bessel, kw, within, last);
  const std::vector<double> singular = mean_squares(hankel, kw, between, last);
  std::vector<double> tails(last + 1);  // [degree]: of the squares after it
  for (int l = last; l > 0; --l) tails[l - 1] = tails[l] + (2 * l + 1) * regular[l] * singular[l];
  double patterns = 0;
  for (int l = 0; l <= last; ++l) patterns += (2 * l + 1) * regular[l];
  WaveDegree best{0, INFINITY};
  double translation = 0;
  for (int l = 0; l < last && best.error > wanted.truncation; ++l) {
    translation += (2 * l + 1) * singular[l];
    const double rounding = DBL_EPSILON * std::abs(kw) * std::sqrt(patterns * translation);
    if (rounding > wanted.rounding) break;
    const double error = std::hypot(std::abs(kw) * std::sqrt(tails[l]), rounding);
    if (error < best.error) best = {l, error};
  }
  return best;
}

// The excess bandwidth of a point at a corner, for about six digits.
int pattern_nodes(std::complex<double> kw, int degree) {
  const double reach = std::abs(kw) * diagonal / 2;
  const int bandwidth = static_cast<int>(reach + 6 * std::cbrt(reach));
  return std::max(std::max(degree, bandwidth) / 2 + 1, least_nodes);
}

Values series_coefficients(std::complex<double> k, double distance, int degree) {
  Values terms = hankel(k * distance, degree);
  std::complex<double> factor = unit * k / (4 * std::numbers::pi);
  for (int l = 0; l <= degree; ++l, factor *= unit) terms[l] *= (2.0 * l + 1) * factor;
  return terms;
}

}  // namespace farfold::detail

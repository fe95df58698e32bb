#pragma once

// Periodic sums by the textbook methods, to about 1e-12, sharing nothing with the library.
//
// Three periods: Ewald's split, without the term k = 0. Two: the same with a wide gap between the
// slabs, less the mean field of their stack. One: images, and a series in Legendre polynomials.

#include <algorithm>
#include <array>
#include <cmath>
#include <complex>
#include <cstdint>
#include <functional>
#include <numbers>
#include <span>
#include <vector>

namespace ewald {

using Vector = std::array<double, 3>;

/// Three lattice vectors, or lengths along the axes. One that is 0 leaves an axis open.
struct Cell {
  Cell(const Vector& lengths)
      : rows{{{lengths[0], 0, 0}, {0, lengths[1], 0}, {0, 0, lengths[2]}}} {}
  Cell(const std::array<Vector, 3>& vectors) : rows(vectors) {}

  std::array<Vector, 3> rows;
};

/// A pair at distance zero adds nothing, though its other images do.
struct Problem {
  Cell period;
  std::span<const Vector> sources;
  std::span<const double> charges;  ///< [source][component]
  std::span<const Vector> targets;
};

struct Result {
  std::vector<double> potential;  ///< [target][component]
  std::vector<double> gradient;   ///< [target][component][3]
};

namespace detail {

using Complex = std::complex<double>;
inline constexpr double pi = std::numbers::pi;
/// Both halves of the split end where their Gaussian is exp(-reach^2).
inline constexpr double reach = 5.7;

inline double dot(const Vector& a, const Vector& b) {
  return a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
}

inline Vector cross(const Vector& a, const Vector& b) {
  return {a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]};
}

inline double norm(const Vector& a) { return std::sqrt(dot(a, a)); }

/// a + factor b
inline Vector plus(const Vector& a, double factor, const Vector& b) {
  return {a[0] + factor * b[0], a[1] + factor * b[1], a[2] + factor * b[2]};
}

/// The same lattice, with vectors that no other shortens, from the longest to the shortest.
inline Cell shortened(Cell cell) {
  for (bool changed = true; changed;) {
    changed = false;
    for (Vector& a : cell.rows) {
      for (const Vector& b : cell.rows) {
        if (&a == &b || std::abs(dot(a, b)) <= 0.51 * dot(b, b)) continue;
        a = plus(a, -std::rint(dot(a, b) / dot(b, b)), b);
        changed = true;
      }
    }
  }
  std::ranges::stable_sort(cell.rows, std::greater(), norm);
  return cell;
}

/// With three periods.
struct Basis : Cell {
  explicit Basis(const Cell& cell) : Cell(cell) {
    const double determinant = dot(rows[0], cross(rows[1], rows[2]));
    volume = std::abs(determinant);
    for (int a = 0; a < 3; ++a) {
      duals[a] = plus({}, 1 / determinant, cross(rows[(a + 1) % 3], rows[(a + 2) % 3]));
    }
  }

  std::array<Vector, 3> duals{};
  double volume;
};

/// Adds one image's short-range part, for a charge (N = 1) or, by Hasimoto's split, a force.
template <int N>
void add_screened(const Vector& r, double alpha, const double* q, double* value, double* gradient) {
  const double r2 = dot(r, r);
  const double bell = 2 * alpha / std::sqrt(pi) * std::exp(-alpha * alpha * r2);
  if (r2 == 0) {
    for (int i = 0; i < N; ++i) value[i] -= (N == 1 ? 1 : 2) * bell * q[i];
    return;
  }
  const double b0 = std::erfc(alpha * std::sqrt(r2)) / std::sqrt(r2);
  const double b1 = (b0 + bell) / r2;
  if constexpr (N == 1) {
    value[0] += b0 * q[0];
    for (int a = 0; a < 3; ++a) gradient[a] -= b1 * r[a] * q[0];
  } else {
    const double b2 = (3 * b1 + 2 * alpha * alpha * bell) / r2;
    const double along = dot(r, {q[0], q[1], q[2]});
    for (int i = 0; i < 3; ++i) {
      value[i] += (b0 - bell) * q[i] + b1 * r[i] * along;
      for (int a = 0; a < 3; ++a) {
        gradient[3 * i + a] += (2 * alpha * alpha * bell - b1) * r[a] * q[i] +
                               b1 * (r[i] * q[a] + (i == a ? along : 0)) - b2 * r[i] * r[a] * along;
      }
    }
  }
}

template <int N>
void add_real_space(const Problem& problem, double alpha, Result& result) {
  const double cutoff = reach / alpha;
  const Basis basis(problem.period);
  const Vector a0 = basis.rows[0], a1 = basis.rows[1], a2 = basis.rows[2];
  const Vector margins = {cutoff * norm(basis.duals[0]), cutoff * norm(basis.duals[1]),
                          cutoff * norm(basis.duals[2])};
#pragma omp parallel for schedule(dynamic)
  for (std::int64_t t = 0; t < std::ssize(problem.targets); ++t) {
    std::array<double, N> value{};
    std::array<double, 3 * N> gradient{};
    for (std::size_t s = 0; s < problem.sources.size(); ++s) {
      const Vector r = plus(problem.targets[t], -1, problem.sources[s]);
      std::array<int, 3> first{}, last{};
      for (int a = 0; a < 3; ++a) {
        first[a] = static_cast<int>(std::ceil(-margins[a] - dot(r, basis.duals[a])));
        last[a] = static_cast<int>(std::floor(margins[a] - dot(r, basis.duals[a])));
      }
      for (int i = first[0]; i <= last[0]; ++i) {
        for (int j = first[1]; j <= last[1]; ++j) {
          for (int k = first[2]; k <= last[2]; ++k) {
            const Vector image = plus(plus(plus(r, i, a0), j, a1), k, a2);
            if (dot(image, image) >= cutoff * cutoff) continue;
            add_screened<N>(image, alpha, &problem.charges[N * s], value.data(), gradient.data());
          }
        }
      }
    }
    for (int i = 0; i < N; ++i) result.potential[N * t + i] += value[i];
    for (int i = 0; i < 3 * N; ++i) result.gradient[3 * N * t + i] += gradient[i];
  }
}

/// The wave vectors inside a sphere whose first index is not negative, in lines along the third.
class Waves {
 public:
  Waves(const Basis& basis, double largest) {
    for (int a = 0; a < 3; ++a) {
      unit_[a] = plus({}, 2 * pi, basis.duals[a]);
      most_[a] = static_cast<int>(largest * norm(basis.rows[a]) / (2 * pi));
    }
    for (int i = 0; i <= most_[0]; ++i) {
      for (int j = -most_[1]; j <= most_[1]; ++j) {
        std::array line = {i, j, 0, 0};
        for (int l = -most_[2]; l <= most_[2]; ++l) {
          const Vector k = plus(plus(plus({}, i, unit_[0]), j, unit_[1]), l, unit_[2]);
          if (norm(k) > largest) continue;
          line = {i, j, line[2] == line[3] ? l : line[2], l + 1};
          vectors.push_back(k);
          copies.push_back(i == 0 ? 1 : 2);
        }
        if (line[2] != line[3]) lines_.push_back(line);
      }
    }
  }

  /// Calls `visit(index of k, the real and the imaginary part of exp(i k . x))`.
  template <class Visit>
  void each(const Vector& x, Visit visit) const {
    std::array<std::vector<Complex>, 3> phases;
    for (int a = 0; a < 3; ++a) {
      phases[a].assign(2 * most_[a] + 1, 1);
      const Complex step = std::polar(1.0, dot(unit_[a], x));
      for (int m = 1; m <= most_[a]; ++m) {
        phases[a][most_[a] + m] = phases[a][most_[a] + m - 1] * step;
        phases[a][most_[a] - m] = std::conj(phases[a][most_[a] + m]);
      }
    }
    std::size_t index = 0;
    for (const auto& [i, j, begin, end] : lines_) {
      const Complex xy = phases[0][most_[0] + i] * phases[1][most_[1] + j];
      for (int l = begin; l < end; ++l) {
        const Complex z = phases[2][most_[2] + l];
        visit(index++, xy.real() * z.real() - xy.imag() * z.imag(),
              xy.real() * z.imag() + xy.imag() * z.real());
      }
    }
  }

  std::vector<Vector> vectors;
  std::vector<int> copies;  ///< 2 where a vector stands for its opposite too

 private:
  std::array<Vector, 3> unit_{};
  std::array<int, 3> most_{};
  std::vector<std::array<int, 4>> lines_;
};

template <int N>
void add_waves(const Problem& problem, double alpha, Result& result) {
  const Basis basis(problem.period);
  const Waves waves(basis, 2 * alpha * reach);
  std::vector<Complex> factors(N * waves.vectors.size());
#pragma omp parallel
  {
    std::vector<Complex> own(factors.size());
#pragma omp for schedule(static) nowait
    for (std::int64_t s = 0; s < std::ssize(problem.sources); ++s) {
      std::array<double, N> q;
      std::copy_n(&problem.charges[N * s], N, q.begin());
      waves.each(problem.sources[s], [&](std::size_t w, double cosine, double sine) {
        for (int i = 0; i < N; ++i) own[N * w + i] += Complex(q[i] * cosine, -q[i] * sine);
      });
    }
#pragma omp critical
    for (std::size_t i = 0; i < own.size(); ++i) factors[i] += own[i];
  }
  for (std::size_t w = 0; w < waves.vectors.size(); ++w) {
    const Vector& k = waves.vectors[w];
    const double k2 = dot(k, k);
    const double u = k2 / (4 * alpha * alpha);
    double weight = k2 == 0 ? 0 : waves.copies[w] * 4 * pi / (basis.volume * k2) * std::exp(-u);
    Complex* f = &factors[N * w];
    if (N == 3 && k2 != 0) {
      weight *= 2 * (1 + u);
      Complex along = 0;
      for (int i = 0; i < N; ++i) along += k[i] * f[i] / k2;
      for (int i = 0; i < N; ++i) f[i] -= k[i] * along;
    }
    for (int i = 0; i < N; ++i) f[i] *= weight;
  }
#pragma omp parallel for schedule(static)
  for (std::int64_t t = 0; t < std::ssize(problem.targets); ++t) {
    waves.each(problem.targets[t], [&](std::size_t w, double cosine, double sine) {
      for (int i = 0; i < N; ++i) {
        const Complex f = factors[N * w + i];
        result.potential[N * t + i] += f.real() * cosine - f.imag() * sine;
        const double slope = f.real() * sine + f.imag() * cosine;
        for (int a = 0; a < 3; ++a) {
          result.gradient[3 * (N * t + i) + a] -= waves.vectors[w][a] * slope;
        }
      }
    });
  }
}

template <int N>
Result triply_periodic(const Problem& problem) {
  const std::size_t targets = problem.targets.size();
  Result result{std::vector<double>(N * targets), std::vector<double>(3 * N * targets)};
  const double volume = Basis(problem.period).volume;
  // Balances the two halves.
  const auto fewer = static_cast<double>(std::min(targets, problem.sources.size()));
  const double alpha = 3.6 * std::pow(fewer + 1, 1.0 / 6) / std::cbrt(volume);
  add_real_space<N>(problem, alpha, result);
  add_waves<N>(problem, alpha, result);
  if constexpr (N == 1) {
    // The screened part has a mean. That of Hasimoto's is 0.
    long double net = 0;
    for (const double charge : problem.charges) net += charge;
    const double mean = pi * static_cast<double>(net) / (volume * alpha * alpha);
    for (double& value : result.potential) value -= mean;
  }
  return result;
}

/// The third vector is 0.
inline Result slab(Problem problem) {
  auto& [a0, a1, a2] = problem.period.rows;
  const double area = norm(cross(a0, a1));
  const Vector normal = plus({}, 1 / area, cross(a0, a1));
  double low = dot(problem.sources[0], normal);
  double high = low;
  for (const auto points : {problem.sources, problem.targets}) {
    for (const Vector& point : points) {
      low = std::min(low, dot(point, normal));
      high = std::max(high, dot(point, normal));
    }
  }
  const double height = high - low + 5 * norm(a0);
  a2 = plus({}, height, normal);
  Result result = triply_periodic<1>(problem);
  std::array<long double, 3> moments{};
  for (std::size_t s = 0; s < problem.sources.size(); ++s) {
    const double z = dot(problem.sources[s], normal) - low;
    moments[0] += problem.charges[s];
    moments[1] += problem.charges[s] * z;
    moments[2] += problem.charges[s] * z * z;
  }
  const double factor = 2 * pi / (area * height);
  for (std::size_t t = 0; t < problem.targets.size(); ++t) {
    const double z = dot(problem.targets[t], normal) - low;
    const auto squares =
        (z * z + height * height / 6) * moments[0] - 2 * z * moments[1] + moments[2];
    result.potential[t] -= factor * static_cast<double>(squares);
    const double slope = 2 * factor * static_cast<double>(z * moments[0] - moments[1]);
    for (int a = 0; a < 3; ++a) result.gradient[3 * t + a] -= slope * normal[a];
  }
  return result;
}

/// The sum of n^-power over n > `last`, by Euler and Maclaurin's formula; for power 1, less ln 2n.
inline double tail_sum(int power, int last) {
  const double end = last + 200.0;
  const double p = power;
  double sum = power == 1 ? -std::log(2 * end) : std::pow(end, 1 - p) / (p - 1);
  sum +=
      std::pow(end, -p) * (0.5 + p / (12 * end) - p * (p + 1) * (p + 2) / (720 * end * end * end));
  for (int n = last + 199; n > last; --n) sum += std::pow(n, -p);
  return sum;
}

/// Along the first vector.
inline Result wire(const Problem& problem) {
  constexpr int degrees = 22;
  const Vector& period = problem.period.rows[0];
  const double length = norm(period);
  const Vector axis = {period[0] / length, period[1] / length, period[2] / length};
  const std::size_t targets = problem.targets.size();
  Result result{std::vector<double>(targets), std::vector<double>(3 * targets)};
#pragma omp parallel
  {
    std::vector<std::array<double, degrees + 1>> tails;  // [images each way][degree]
#pragma omp for schedule(dynamic)
    for (std::int64_t t = 0; t < std::ssize(problem.targets); ++t) {
      for (std::size_t s = 0; s < problem.sources.size(); ++s) {
        Vector r = plus(problem.targets[t], -1, problem.sources[s]);
        r = plus(r, -std::rint(dot(r, axis) / length), period);
        for (double& coordinate : r) coordinate /= length;
        const double x = dot(r, axis);
        const double r2 = dot(r, r);
        r = plus(r, -x, axis);
        const int images = static_cast<int>(4 * std::sqrt(r2));
        while (std::ssize(tails) <= images) {
          const int last = static_cast<int>(tails.size());
          tails.emplace_back();
          for (int l = 0; l <= degrees; l += 2) tails.back()[l] = 2 * tail_sum(l + 1, last);
        }
        // The value, and its derivatives by x and by the squared distance from the axis.
        Vector sum = {tails[images][0], 0, 0};
        for (int n = -images; n <= images; ++n) {
          const double squared = (x + n) * (x + n) + dot(r, r);
          const double inverse = squared == 0 ? 0 : 1 / std::sqrt(squared);
          const double cube = inverse * inverse * inverse;
          sum = {sum[0] + inverse, sum[1] - (x + n) * cube, sum[2] - cube / 2};
        }
        // r^l P_l(x / r) and its derivative, for l - 1 and l.
        std::array<double, 2> before = {1, 0};
        std::array<double, 2> now = {x, 0};
        for (int l = 2; l <= degrees; ++l) {
          const double a = (2 - 1.0 / l) * x;
          const double b = 1 - 1.0 / l;
          const std::array next = {a * now[0] - b * r2 * before[0],
                                   a * now[1] - b * (r2 * before[1] + before[0])};
          const double tail = tails[images][l];
          sum = {sum[0] + tail * next[0], sum[1] + tail * l * now[0], sum[2] + tail * next[1]};
          before = now;
          now = next;
        }
        const double q = problem.charges[s] / length;
        result.potential[t] += q * sum[0];
        for (int a = 0; a < 3; ++a) {
          result.gradient[3 * t + a] += q / length * (axis[a] * sum[1] + 2 * r[a] * sum[2]);
        }
      }
    }
  }
  return result;
}

}  // namespace detail

/// The shortest image of a displacement.
inline Vector nearest(Vector r, const Cell& period) {
  using detail::dot, detail::plus;
  const auto [a0, a1, a2] = detail::shortened(period).rows;
  for (bool changed = true; changed;) {
    changed = false;
    for (int i = 0; i < 13; ++i) {
      const int counts[3] = {i / 9 - 1, i / 3 % 3 - 1, i % 3 - 1};
      const Vector step = plus(plus(plus({}, counts[0], a0), counts[1], a1), counts[2], a2);
      if (std::abs(dot(r, step)) <= (0.5 + 1e-9) * dot(step, step)) continue;
      r = plus(r, -std::rint(dot(r, step) / dot(step, step)), step);
      changed = true;
    }
  }
  return r;
}

/// 1 / r with one, two or three periods, and at least one source. Three give it a mean of 0. Far
/// from a slab it tends to -2 pi |z| / area, and far from a wire to -2 ln(distance / L) / L.
inline Result laplace(Problem problem) {
  problem.period = detail::shortened(problem.period);
  const auto open = std::ranges::count(problem.period.rows, Vector{});
  if (open == 0) return detail::triply_periodic<1>(problem);
  return open == 1 ? detail::slab(problem) : detail::wire(problem);
}

/// I / r + r r^T / r^3 with three periods and no mean flow.
inline Result stokeslet(Problem problem) {
  problem.period = detail::shortened(problem.period);
  return detail::triply_periodic<3>(problem);
}

}  // namespace ewald

// Lattice sums from  exp(-kappa r) / r = 2 / sqrt(pi) * integral over t > 0 of
// exp(-t^2 r^2 - kappa^2 / 4 t^2),  and the same with a factor 2 t^2 for 1 / r^3.
//
// The sum of a Gaussian over a lattice is a product of one sum an axis, whichever are periodic. So
// each node of a quadrature in t adds two outer products: all images, less those that touch.

#include <algorithm>
#include <cmath>
#include <numbers>

#include "lattice/quadrature.hpp"
#include "lattice/sums.hpp"
#include "operators/matrix.hpp"
#include "operators/parallel.hpp"
#include "physics/strain_entry.hpp"

namespace farfold::detail {
namespace {

constexpr double pi = std::numbers::pi;
/// exp(-reach^2) is lost in rounding.
constexpr double reach = 6.4;

/// [power][sample]: the sum over some images of x^power exp(-t^2 x^2).
using Moments = std::array<std::vector<double>, 3>;

Moments sum_along(const LatticeAxis& axis, double t, bool touching_only) {
  const std::vector<double> zeros(axis.samples.size());
  Moments sums = {zeros, zeros, zeros};
  const double length = axis.period * std::abs(axis.width);
  const bool uniform = !touching_only && axis.period != 0 && t * length < pi / reach;
  int images = 0;
  if (axis.period != 0 && !uniform) {
    images = 2 + (touching_only ? 0 : static_cast<int>(reach / (t * length)));
  }
  for (std::size_t i = 0; i < zeros.size(); ++i) {
    if (uniform) {
      sums[0][i] = std::sqrt(pi) / (t * length);
      sums[2][i] = sums[0][i] / (2 * t * t);
      continue;
    }
    for (int image = -images; image <= images; ++image) {
      if (touching_only && !axis.touches(axis.samples[i], image)) continue;
      const double x = axis.distance(axis.samples[i], image);
      // Products of tiny values would be subnormal, and slow.
      const double bell = std::abs(t * x) > 2 * reach ? 0 : std::exp(-t * x * t * x);
      sums[0][i] += bell;
      sums[1][i] += x * bell;
      sums[2][i] += x * x * bell;
    }
  }
  return sums;
}

struct Term {
  double t;
  double weight;
  std::array<Moments, 3> axes;
};

/// What the images add for t < `low`, where their sum is uniform along the periodic axes. Its
/// divergent constant is replaced as docs/periodic.md says.
class MeanField {
 public:
  MeanField(const LatticeGrid& grid, double low) {
    double measure = 1;
    int periods = 0;
    for (const LatticeAxis& axis : grid) {
      if (axis.period == 0) continue;
      measure *= axis.period * std::abs(axis.width);
      ++periods;
    }
    constant_ = periods == 3   ? -pi / (measure * low * low)
                : periods == 2 ? -2 * std::sqrt(pi) / (measure * low)
                               : (2 * std::log(low * measure) + std::numbers::egamma) / measure;
    if (periods != 3) add_panel(0, low, nodes_);
    for (QuadratureNode& node : nodes_) {
      node.weight *= 2 / std::sqrt(pi) * std::pow(std::sqrt(pi) / node.t, periods) / measure;
    }
  }

  /// `open` is the squared distance along the open axes.
  double operator()(double open) const {
    double sum = constant_;
    for (const QuadratureNode& node : nodes_)
      sum += node.weight * std::expm1(-node.t * node.t * open);
    return sum;
  }

 private:
  double constant_;
  std::vector<QuadratureNode> nodes_;
};

/// The images that do not touch lie at least 1 away. With `mean_apart`, their sum has no terms
/// below `low`.
std::vector<Term> make_terms(const LatticeGrid& grid, double low, double kappa, bool mean_apart) {
  std::vector<QuadratureNode> nodes;
  add_panel(0, low, nodes);
  for (int octave = 0; std::ldexp(low, octave) < reach + std::sqrt(kappa); ++octave) {
    add_panel(std::ldexp(low, octave), std::ldexp(low, octave + 1), nodes);
  }
  std::vector<Term> terms;
  std::vector<bool> touching_only;
  for (const auto [t, weight] : nodes) {
    const double factor = 2 / std::sqrt(pi) * weight * std::exp(-kappa * kappa / (4 * t * t));
    for (const bool touching : {false, true}) {
      if (t < low && ((!touching && mean_apart) || kappa != 0)) continue;
      terms.push_back({t, touching ? -factor : factor, {}});
      touching_only.push_back(touching);
    }
  }
  parallel_for(static_cast<int>(terms.size()), [&](int i) {
    for (int axis = 0; axis < 3; ++axis) {
      terms[i].axes[axis] = sum_along(grid[axis], terms[i].t, touching_only[i]);
    }
  });
  return terms;
}

/// A sum of `plain` times K, of `directed` times r[a] r[b] K'(r) / -r, and of the mean field.
struct Entry {
  int a, b;
  double plain, directed, mean;
};

std::vector<Entry> entries_of(bool stokeslet, LatticeSum sum) {
  if (!stokeslet && sum == LatticeSum::kernel) return {{0, 0, 1, 0, 1}};
  std::vector<Entry> entries(stokeslet ? 9 : 6);
  for (int a = 0; a < 3; ++a) {
    for (int b = stokeslet ? 0 : a; b < 3; ++b) {
      const double diagonal = a == b ? 1 : 0;
      if (stokeslet) {
        entries[3 * a + b] = {a, b, diagonal, 1, 2 * diagonal};
      } else {
        entries[strain_entry(a, b)] = {a, b, 0, -1, -diagonal};
      }
    }
  }
  return entries;
}

/// [axis][outer product][sample]: the factors of one entry of the kernel.
std::array<Matrix, 3> factors_of(const std::vector<Term>& terms, const LatticeGrid& grid,
                                 const Entry& entry) {
  const int count = (entry.plain != 0 ? 1 : 0) + (entry.directed != 0 ? 1 : 0);
  std::array<Matrix, 3> factors;
  for (int axis = 0; axis < 3; ++axis) {
    Matrix& rows = factors[axis] =
        Matrix(count * static_cast<int>(terms.size()), static_cast<int>(grid[axis].samples.size()));
    const int power = (axis == entry.a ? 1 : 0) + (axis == entry.b ? 1 : 0);
    for (int row = 0; const Term& term : terms) {
      const auto add = [&](double weight, const std::vector<double>& sums) {
        add_scaled(axis == 0 ? weight : 1, sums, rows[row++]);
      };
      if (entry.plain != 0) add(entry.plain * term.weight, term.axes[axis][0]);
      if (entry.directed == 0) continue;
      add(entry.directed * 2 * term.t * term.t * term.weight, term.axes[axis][power]);
    }
  }
  return factors;
}

/// [x][y][z], with one sample along each periodic axis, on which it does not depend.
std::vector<Matrix> tabulate(const MeanField& mean, const LatticeGrid& grid) {
  const auto count = [&](int axis) {
    return grid[axis].period == 0 ? static_cast<int>(grid[axis].samples.size()) : 1;
  };
  const auto square = [&](int axis, int i) {
    return grid[axis].period == 0 ? std::pow(grid[axis].samples[i].distance, 2) : 0;
  };
  std::vector table(count(0), Matrix(count(1), count(2)));
  parallel_for(count(0) * count(1), [&](int task) {
    const int x = task / count(1);
    const int y = task % count(1);
    for (int z = 0; z < count(2); ++z)
      table[x][y][z] = mean(square(0, x) + square(1, y) + square(2, z));
  });
  return table;
}

}  // namespace

std::vector<double> sum_by_gaussians(LatticeGrid grid, double kappa, bool stokeslet,
                                     LatticeSum sum) {
  const double unit =
      std::min({std::abs(grid[0].width), std::abs(grid[1].width), std::abs(grid[2].width)});
  kappa *= unit;
  double longest = 0;
  for (LatticeAxis& axis : grid) {
    axis.width /= unit;
    longest = std::max(longest, (axis.period + 2) * std::abs(axis.width));
    for (LatticeAxis::Sample& sample : axis.samples) {
      sample.distance /= unit;
      longest = std::max(longest, std::abs(sample.distance));
    }
  }
  // Below `low`, one panel resolves every Gaussian, or the screening leaves nothing.
  const double low = kappa == 0 ? 0.45 / longest : kappa / (2 * reach + kappa);
  // A strain of an open axis changes the mean field's shape, and neutral charges feel no constant.
  const bool mean_apart =
      sum == LatticeSum::kernel || std::ranges::count(grid, 0, &LatticeAxis::period) == 0;
  const std::vector<Term> terms = make_terms(grid, low, kappa, mean_apart);
  const std::vector<Matrix> mean =
      kappa == 0 && mean_apart ? tabulate(MeanField(grid, low), grid) : std::vector{Matrix(1, 1)};

  const std::vector<Entry> entries = entries_of(stokeslet, sum);
  const auto planes = static_cast<int>(grid[0].samples.size());
  const std::size_t plane_size = points_of(grid) / planes;
  std::vector<double> values(entries.size() * points_of(grid));
  for (std::size_t entry = 0; entry < entries.size(); ++entry) {
    const auto factors = factors_of(terms, grid, entries[entry]);
    const double mean_factor = entries[entry].mean;
    parallel_for(planes, [&](int x) {
      Matrix along_y(factors[1].rows(), factors[1].columns());
      for (int i = 0; i < along_y.rows(); ++i)
        add_scaled(factors[0][i][x], factors[1].row(i), along_y[i]);
      const Matrix sums = product(transposed(along_y), factors[2]);
      const Matrix& own = mean[x % mean.size()];
      double* value = &values[(entry * planes + x) * plane_size];
      for (int y = 0; y < sums.rows(); ++y) {
        const double* const line = own[y % own.rows()];
        for (int z = 0; z < sums.columns(); ++z) {
          *value++ = (sums[y][z] + mean_factor * line[own.columns() == 1 ? 0 : z]) / unit;
        }
      }
    });
  }
  return values;
}

}  // namespace farfold::detail

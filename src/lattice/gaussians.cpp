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
#include "operators/parallel.hpp"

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

  /// Adds one x of the outer product of the given powers to `plane`, which is [y][z].
  void add(double factor, const std::array<int, 3>& powers, std::size_t x, double* plane) const {
    factor *= weight * axes[0][powers[0]][x];
    if (factor == 0) return;
    const std::vector<double>& along_z = axes[2][powers[2]];
    for (const double y : axes[1][powers[1]]) {
      for (std::size_t z = 0; z < along_z.size(); ++z) plane[z] += factor * y * along_z[z];
      plane += along_z.size();
    }
  }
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

/// The images that do not touch lie at least 1 away.
std::vector<Term> make_terms(const LatticeGrid& grid, double low, double kappa) {
  std::vector<QuadratureNode> nodes;
  add_panel(0, low, nodes);
  for (int octave = 0; std::ldexp(low, octave) < reach + std::sqrt(kappa); ++octave) {
    add_panel(std::ldexp(low, octave), std::ldexp(low, octave + 1), nodes);
  }
  std::vector<Term> terms;
  for (const auto [t, weight] : nodes) {
    const double factor = 2 / std::sqrt(pi) * weight * std::exp(-kappa * kappa / (4 * t * t));
    for (const bool touching : {false, true}) {
      if (t < low && (!touching || kappa != 0)) continue;
      terms.push_back({t,
                       touching ? -factor : factor,
                       {sum_along(grid[0], t, touching), sum_along(grid[1], t, touching),
                        sum_along(grid[2], t, touching)}});
    }
  }
  return terms;
}

void add_mean_field(const LatticeGrid& grid, const MeanField& mean, double factor, std::size_t x,
                    double* plane) {
  const auto square = [&](int axis, const LatticeAxis::Sample& sample) {
    return grid[axis].period == 0 ? sample.distance * sample.distance : 0;
  };
  for (const auto& y : grid[1].samples) {
    for (const auto& z : grid[2].samples) {
      *plane++ += factor * mean(square(0, grid[0].samples[x]) + square(1, y) + square(2, z));
    }
  }
}

}  // namespace

std::vector<double> sum_by_gaussians(LatticeGrid grid, double kappa, bool stokeslet) {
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
  const std::vector<Term> terms = make_terms(grid, low, kappa);
  const MeanField mean(grid, low);

  const int components = stokeslet ? 3 : 1;
  const std::size_t planes = grid[0].samples.size();
  const std::size_t plane_size = points_of(grid) / planes;
  std::vector<double> values(components * components * points_of(grid));
  parallel_for(components * components * static_cast<int>(planes), [&](int task) {
    const std::size_t x = task % planes;
    const auto entry = static_cast<int>(task / planes);
    const bool diagonal = entry / components == entry % components;
    std::array<int, 3> powers{};
    ++powers[entry / components];
    ++powers[entry % components];
    double* const plane = values.data() + task * plane_size;
    for (const Term& term : terms) {
      if (diagonal) term.add(1, {0, 0, 0}, x, plane);
      if (stokeslet) term.add(2 * term.t * term.t, powers, x, plane);
    }
    if (diagonal && kappa == 0) add_mean_field(grid, mean, stokeslet ? 2 : 1, x, plane);
    for (std::size_t i = 0; i < plane_size; ++i) plane[i] /= unit;
  });
  return values;
}

}  // namespace farfold::detail

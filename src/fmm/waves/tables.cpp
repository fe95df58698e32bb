#include "fmm/waves/tables.hpp"

#include <Eigen/Core>
#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <numbers>
#include <vector>

#include "fmm/sums/vector_steps.hpp"
#include "lattice/quadrature.hpp"

namespace farfold::detail {
namespace {

using Table = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

constexpr const char* what = "the plane waves' tables";

/// Translations follow these, for the 56 offsets without a negative component.
enum Factor : std::int16_t { ones, shift, first_translation };
constexpr int translation_count = 56;

std::int16_t translation_factor(int x, int y, int z) {
  const int near_before = x > 1 ? 8 : 4 * x + (y > 1 ? 4 : 2 * y + 2);
  return static_cast<std::int16_t>(first_translation + 16 * x + 4 * y + z - near_before);
}

/// The positive half of a Gauss rule in cos(theta).
std::vector<QuadratureNode> polar_nodes(int nodes) {
  std::vector<QuadratureNode> rule;
  add_panel(-1, 1, rule, 2 * nodes);
  rule.resize(nodes);
  return rule;
}

double azimuth(int node, int nodes) { return (node + 0.5) * std::numbers::pi / (2 * nodes); }
double sine_of(double cosine) { return std::sqrt((1 - cosine) * (1 + cosine)); }

/// [x, y, z or weight][direction]
Table make_grid(int nodes) {
  Table grid = Table::Zero(4, padded_directions(nodes));
  int d = 0;
  for (const auto [z, weight] : polar_nodes(nodes)) {
    for (int j = 0; j < nodes; ++j) {
      const double phi = azimuth(j, nodes);
      grid.col(d++) << sine_of(z) * std::cos(phi), sine_of(z) * std::sin(phi), z,
          weight * std::numbers::pi / (2 * nodes);
    }
  }
  return grid;
}

/// The patterns `ones`, and `shift`, which is what a point at (a, a, a) radiates.
Table make_shifts(const Table& grid, std::complex<double> ka) {
  Table planes(first_translation * pattern_planes, grid.cols());
  for (Eigen::Index mirror = 0; mirror < 8; ++mirror) {
    planes.row(2 * mirror).setOnes();
    planes.row(2 * mirror + 1).setZero();
    Eigen::ArrayXd along = Eigen::ArrayXd::Zero(grid.cols());
    for (int axis = 0; axis < 3; ++axis) {
      along += ((mirror << axis & 4) != 0 ? -1 : 1) * grid.row(axis).transpose().array();
    }
    for (Eigen::Index d = 0; d < grid.cols(); ++d) {
      const std::complex<double> wave = std::exp(std::complex(0.0, -along[d]) * ka);
      planes(pattern_planes + 2 * mirror, d) = wave.real();
      planes(pattern_planes + 2 * mirror + 1, d) = wave.imag();
    }
  }
  return planes;
}

bool is_odd_around_z(int parity) { return ((parity >> 2 ^ parity >> 1) & 1) != 0; }

/// [to][from]. A class is a polynomial in cos(theta)^2, times the cosine if it's odd in z, and
/// times the sine if it's odd around z.
Table polar_interpolation(int from_nodes, int to_nodes, int parity) {
  const std::vector<QuadratureNode> from = polar_nodes(from_nodes);
  const std::vector<QuadratureNode> to = polar_nodes(to_nodes);
  const auto factor = [&](double z) {
    return ((parity & 1) != 0 ? z : 1) * (is_odd_around_z(parity) ? sine_of(z) : 1);
  };
  Table matrix(to_nodes, from_nodes);
  for (int i = 0; i < to_nodes; ++i) {
    for (int j = 0; j < from_nodes; ++j) {
      const double x = to[i].t;
      const double y = from[j].t;
      double value = factor(x) / factor(y);
      for (const auto [z, weight] : from) {
        if (z != y) value *= (x - z) * (x + z) / ((y - z) * (y + z));
      }
      matrix(i, j) = value;
    }
  }
  return matrix;
}

/// [to][from]. A class has the sines or the cosines of the odd or the even multiples of phi.
Table azimuthal_interpolation(int from_nodes, int to_nodes, int parity) {
  const auto harmonics = [&](int nodes) {
    Table values(nodes, from_nodes);
    for (int j = 0; j < nodes; ++j) {
      for (int i = 0; i < from_nodes; ++i) {
        const int m = 2 * i + (is_odd_around_z(parity) ? 1 : 0);
        const double angle = m * azimuth(j, nodes);
        values(j, i) = std::sqrt((m == 0 ? 1.0 : 2.0) / from_nodes) *
                       ((parity & 2) != 0 ? std::sin(angle) : std::cos(angle));
      }
    }
    return values;
  };
  return harmonics(to_nodes).lazyProduct(harmonics(from_nodes).transpose());
}

/// [theta or phi, upward and then downward][plane][entry]
Table make_resampling(int finer, int coarser) {
  Table all(4 * pattern_planes, finer * coarser);
  for (Eigen::Index parity = 0; parity < 8; ++parity) {
    const Table theta = polar_interpolation(finer, coarser, static_cast<int>(parity)) / 8;
    const Table phi = azimuthal_interpolation(finer, coarser, static_cast<int>(parity));
    Eigen::Index plane = 2 * parity;
    for (const Table& matrix : {theta, Table(phi.transpose()), Table(theta.transpose()), phi}) {
      all.row(plane) = all.row(plane + 1) = matrix.reshaped<Eigen::RowMajor>().transpose();
      plane += pattern_planes;
    }
  }
  return all;
}

void tabulate_translations(const Device& device, std::complex<double> k, double width, int degree,
                           const Directions& directions, Patterns to, Stream stream) {
  std::vector<WaveSeries> series;
  std::vector<double> coefficients;
  for (int i = 0; i < 64; ++i) {
    const Point d = {1.0 * (i >> 4), 1.0 * (i >> 2 & 3), 1.0 * (i & 3)};
    if (std::ranges::max(d) < 2) continue;
    const double length = std::hypot(d[0], d[1], d[2]);
    series.push_back({{d[0] / length, d[1] / length, d[2] / length}, std::ssize(coefficients) / 2});
    for (const std::complex<double> term : series_coefficients(k, length * width, degree)) {
      coefficients.insert(coefficients.end(), {term.real(), term.imag()});
    }
  }
  const Buffer<WaveSeries> all(device, series, what, stream);
  const Buffer<double> terms(device, coefficients, what, stream);
  sweep<double>(device, std::ssize(series) * 4 * to.blocks(),
                OnLanes<TabulateTranslations>{{directions, all.data(), terms.data(), degree, to}},
                stream);
  synchronize(device, stream);
}

Buffer<double> upload(const Device& device, const Table& table, Stream stream) {
  return {device, std::span(table.data(), table.size()), what, stream};
}

}  // namespace

PatternTerm translation_term(std::int32_t source, Offset d) {
  return {source, translation_factor(std::abs(d.x), std::abs(d.y), std::abs(d.z)),
          static_cast<std::int16_t>((d.x < 0 ? 4 : 0) | (d.y < 0 ? 2 : 0) | (d.z < 0 ? 1 : 0))};
}

PatternTerm upward_term(std::int32_t child, int octant) {
  return {child, shift, static_cast<std::int16_t>(octant ^ 7)};
}

PatternTerm downward_term(std::int32_t parent, int octant) {
  return {parent, shift, static_cast<std::int16_t>(octant)};
}

PatternTerm plain_term(std::int32_t pattern) { return {pattern, ones, 0}; }

WaveTables::WaveTables(const Device& device, std::complex<double> k, const WaveLevel& level,
                       int finer_nodes, Stream stream)
    : level_(level), finer_nodes_(finer_nodes) {
  const Table grid = make_grid(level.nodes);
  const std::size_t size = grid.cols();
  grid_ = upload(device, grid, stream);
  const double* const rows = grid_.data();
  directions = {level.nodes, {rows, rows + size, rows + 2 * size}, rows + 3 * size};

  const int count = first_translation + (level.degree ? translation_count : 0);
  factors_ = {device, size * pattern_planes * count, what};
  factors = {factors_.data(), static_cast<int>(size)};
  const Table shifts = make_shifts(grid, k * (level.width / 4));
  copy_bytes(device, factors.first, shifts.data(), shifts.size() * sizeof(double), stream);
  if (level.degree) {
    tabulate_translations(device, k, level.width, *level.degree, directions,
                          factors.from(first_translation), stream);
  }
  if (finer_nodes == 0) return;
  const Table resampling = make_resampling(finer_nodes, level.nodes);
  matrices_ = upload(device, resampling, stream);
  const auto matrices = [&](std::int64_t which) {
    return PlaneMatrices{matrices_.data() + which * pattern_planes * resampling.cols(), 0,
                         resampling.cols()};
  };
  upward = {matrices(0), matrices(1)};
  downward = {matrices(2), matrices(3)};
}

}  // namespace farfold::detail

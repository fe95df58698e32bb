#include "operators/chebyshev.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/fail.hpp"
#include "farfold/operators.hpp"

namespace farfold {

std::vector<double> chebyshev_nodes(int order) {
  detail::check_order(order);
  std::vector<double> nodes(order);
  // As a sine, the roots are exactly antisymmetric, and the middle one is exactly 0.
  for (int i = 0; i < order; ++i) {
    nodes[i] = std::sin((2 * i + 1 - order) * std::numbers::pi / (2 * order));
  }
  return nodes;
}

namespace detail {
namespace {

/// The chance that a charge lies on one of the two faces across an axis.
constexpr double face_share = 0.05;
/// The chance that it lies close to a corner instead.
constexpr double corner_share = 0.04;
/// There each coordinate is +-cos(angle), with the angle uniform up to this: 3% of the cell's
/// width.
constexpr double corner_angle = 0.35;

// A coordinate's distribution is given as E[T_n(x)] for even n. By symmetry it is 0 for odd n.
using Distribution = double (*)(int n);

double uniform(int n) { return 1.0 / (1 - n * n); }
double bulk(int n) { return face_share + (1 - face_share) * uniform(n); }
double corner(int n) { return n == 0 ? 1 : std::sin(n * corner_angle) / (n * corner_angle); }

/// [i][n]: the coefficient of T_n in the Lagrange polynomial of node i.
Matrix lagrange_coefficients(int order) {
  const std::vector<double> nodes = chebyshev_nodes(order);
  Matrix coefficients(order, order);
  for (int i = 0; i < order; ++i) {
    for (int n = 0; n < order; ++n) {
      coefficients[i][n] = (n == 0 ? 1.0 : 2.0) / order * std::cos(n * std::acos(nodes[i]));
    }
  }
  return coefficients;
}

/// [i][j]: the mean product of two Lagrange polynomials.
Matrix second_moment(int order, Distribution distribution) {
  Matrix products(order, order);
  for (int m = 0; m < order; ++m) {
    for (int n = m % 2; n < order; n += 2) {
      products[m][n] = (distribution(m + n) + distribution(m - n)) / 2;
    }
  }
  const Matrix lagrange = lagrange_coefficients(order);
  return product(product(lagrange, products), transposed(lagrange));
}

/// Applies `factor` along each of the three axes of `nodal`, whose rows are [component][node].
Matrix tensor_product(const Matrix& factor, Matrix nodal) {
  const int order = factor.rows();
  for (int step = 1; step <= order * order; step *= order) {
    const int run = step * nodal.columns();
    for (int node = 0; node < nodal.rows(); node += step * order) {
      copy_rows(product(factor, {nodal[node], order, run, run}), nodal[node], run);
    }
  }
  return nodal;
}

}  // namespace

std::vector<double> lagrange_polynomials(const std::vector<double>& nodes, double x) {
  std::vector<double> values(nodes.size(), 1);
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    for (std::size_t j = 0; j < nodes.size(); ++j) {
      if (j != i) values[i] *= (x - nodes[j]) / (nodes[i] - nodes[j]);
    }
  }
  return values;
}

void check_order(int order) {
  if (order < min_order || order > max_order) {
    fail(ErrorCode::invalid_argument, "order is ", order, ", but must be from ", min_order, " to ",
         max_order);
  }
}

ChargeModel::ChargeModel(int order)
    : mean_(order),
      bulk_moment_(second_moment(order, bulk)),
      corner_moment_(second_moment(order, corner)) {
  const Matrix lagrange = lagrange_coefficients(order);
  for (int i = 0; i < order; ++i) {
    const int image = std::min(i, order - 1 - i);  // so that the mean is exactly even
    for (int n = 0; n < order; n += 2) mean_[i] += lagrange[image][n] * uniform(n);
  }
}

ChargeModel ChargeModel::white(int order) {
  ChargeModel model(order);
  model.bulk_moment_ = Matrix(order, order);
  for (int i = 0; i < order; ++i) model.mean_[i] = model.bulk_moment_[i][i] = 1.0 / order;
  model.corner_moment_ = model.bulk_moment_;
  return model;
}

Matrix ChargeModel::mean(int components) const {
  const auto order = static_cast<int>(mean_.size());
  const int nodes = order * order * order;
  Matrix nodal(components * nodes, components);
  for (int i = 0; i < nodal.rows(); ++i) {
    nodal[i][i / nodes] =
        mean_[i / order / order % order] * mean_[i / order % order] * mean_[i % order];
  }
  return nodal;
}

Matrix ChargeModel::second_moment_times(const Matrix& nodal) const {
  Matrix result(nodal.rows(), nodal.columns());
  add_scaled(1 - corner_share, tensor_product(bulk_moment_, nodal).values(), result[0]);
  add_scaled(corner_share, tensor_product(corner_moment_, nodal).values(), result[0]);
  return result;
}

}  // namespace detail
}  // namespace farfold

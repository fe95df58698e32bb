#include "operators/chebyshev.hpp"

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

/// E[T_n(x)] for x uniform in [-1, 1].
double chebyshev_mean(int n) { return n % 2 == 0 ? 1.0 / (1 - n * n) : 0; }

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

}  // namespace

void check_order(int order) {
  if (order < min_order || order > max_order) {
    fail(ErrorCode::invalid_argument, "order is ", order, ", but must be from ", min_order, " to ",
         max_order);
  }
}

ChargeModel::ChargeModel(int order) : order_(order), mean_(order) {
  const Matrix lagrange = lagrange_coefficients(order);
  Matrix products(order, order);
  for (int m = 0; m < order; ++m) {
    for (int n = 0; n < order; ++n) {
      products[m][n] = (chebyshev_mean(m + n) + chebyshev_mean(m - n)) / 2;
      mean_[m] += lagrange[m][n] * chebyshev_mean(n);
    }
  }
  second_moment_ = product(product(lagrange, products), transposed(lagrange));
}

Matrix ChargeModel::mean() const {
  Matrix nodal(order_ * order_ * order_, 1);
  int node = 0;
  for (const double x : mean_) {
    for (const double y : mean_) {
      for (const double z : mean_) nodal[node++][0] = x * y * z;
    }
  }
  return nodal;
}

Matrix ChargeModel::second_moment_times(Matrix nodal) const {
  for (int step = 1; step < nodal.rows(); step *= order_) {
    const int run = step * nodal.columns();
    for (int node = 0; node < nodal.rows(); node += step * order_) {
      const MatrixView along_axis{nodal[node], order_, run, run};
      copy_rows(product(second_moment_, along_axis), nodal[node], run);
    }
  }
  return nodal;
}

}  // namespace detail
}  // namespace farfold

#include "formula/metric.hpp"

#include <cmath>
#include <optional>
#include <utility>
#include <vector>

namespace farfold::detail {
namespace {

/// The upper triangular U for which a quadratic form is |U r|^2, if it is positive definite.
std::optional<Matrix3> factor(Graph& graph, Id form) {
  const auto slope = [&](Id id, int axis) {
    const Id twice = graph.times(2, graph.variable(axis));
    return graph.differentiate({id}, {{axis, graph.constant(1)}, {variable::square, twice}})[0];
  };
  Matrix3 u{};
  for (int i = 0; i < 3; ++i) {
    for (int j = i; j < 3; ++j) {
      const Id curvature = slope(slope(form, i), j);
      const double entry = graph[curvature].value / 2;
      double rest = entry;
      for (int k = 0; k < i; ++k) rest -= u[k][i] * u[k][j];
      if (i == j && !(rest > 1e-8 * std::abs(entry))) return std::nullopt;
      u[i][j] = i == j ? std::sqrt(rest) : rest / u[i][i];
    }
  }
  return u;
}

/// In the coordinates U r, in which `form` is the square.
PairFormula transformed(PairFormula pair, Id form, const Matrix3& u) {
  Graph& graph = pair.graph;
  Id old[4] = {0, 0, 0, graph.constant(0)};
  for (int i = 2; i >= 0; --i) {
    old[i] = graph.variable(i);
    for (int j = i + 1; j < 3; ++j) old[i] = graph.sum(old[i], graph.times(-u[i][j], old[j]));
    old[i] = graph.times(1 / u[i][i], old[i]);
    old[variable::square] = graph.sum(old[variable::square], graph.power(old[i], 2));
  }
  Ids image(graph.size());
  for (const Id id : graph.needed(pair.outputs)) {
    const auto [op, a, b, value, linear, uniform, axes] = graph[id];
    if (id == form) {
      image[id] = graph.variable(variable::square);
    } else if (a != Graph::none) {
      image[id] = graph.make(op, image[a], b == Graph::none ? b : image[b]);
    } else {
      image[id] = op == Op::variable && !linear ? old[static_cast<int>(value)] : id;
    }
  }
  for (Id& output : pair.outputs) output = image[output];
  return pair;
}

}  // namespace

Matrix3 product(const Matrix3& a, const Matrix3& b) {
  Matrix3 c{};
  for (int i = 0; i < 27; ++i) c[i / 9][i % 3] += a[i / 9][i / 3 % 3] * b[i / 3 % 3][i % 3];
  return c;
}

Mapped in_own_metric(const PairFormula& kernel) {
  PairFormula pair = kernel;
  // Of the nodes that are homogeneous polynomials in r.
  std::vector<double> degrees(kernel.graph.size(), NAN);
  for (const Id id : kernel.graph.needed(kernel.outputs)) {
    const auto [op, a, b, value, linear, uniform, axes] = kernel.graph[id];
    if (op == Op::constant) degrees[id] = 0;
    if (op == Op::variable && !linear) degrees[id] = value == variable::square ? 2 : 1;
    if (op == Op::add && degrees[a] == degrees[b]) degrees[id] = degrees[a];
    if (op == Op::multiply) degrees[id] = degrees[a] + degrees[b];
    if (op != Op::power) continue;
    const double exponent = kernel.graph[b].value;
    if (exponent > 0 && is_whole(exponent)) {
      degrees[id] = degrees[a] * exponent;
    } else if (const auto u = degrees[a] == 2 ? factor(pair.graph, a) : std::nullopt) {
      return {transformed(std::move(pair), a, *u), *u};
    }
  }
  return {kernel};
}

}  // namespace farfold::detail

// A kernel is a function of x, y, z and s = r^2, so the derivative along a vector d is
// d . (d/dx, d/dy, d/dz) + (d . r / scale) (2 scale d/ds). A radial factor is thus differentiated
// once an order, whatever the direction.

#include "formula/derive.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <utility>

namespace farfold::detail {
namespace {

using Vector = std::array<Id, 3>;

constexpr int hessian_axes[6][2] = {{0, 0}, {1, 1}, {2, 2}, {0, 1}, {0, 2}, {1, 2}};
/// Makes a subnormal number normal, in either type.
constexpr double lift = 0x1p60;

class Derivation {
 public:
  Derivation(PairFormula& pair, const Matrix3& matrix)
      : pair_(pair), graph_(pair.graph), matrix_(matrix) {}

  void take_shape(const DirectShape& shape) {
    if (shape.transposed) transpose();
    if (shape.dipoles) add_dipoles();
    add_derivatives(shape.derivatives);
  }

  /// Runs the pair backwards, which costs about as much as running it.
  void transpose() {
    const Id zero = graph_.constant(0);
    const Ids order = graph_.needed(pair_.outputs);
    Ids weight(graph_.size(), zero);
    const auto add = [&](Id to, Id term) { weight[to] = graph_.sum(weight[to], term); };
    const int targets = static_cast<int>(pair_.outputs.size());
    for (int t = 0; t < targets; ++t) add(pair_.outputs[t], input(t));
    Ids outputs(pair_.inputs, zero);
    for (const auto id : std::views::reverse(order)) {
      const Graph::Node node = graph_[id];
      if (!node.linear) continue;
      if (node.op == Op::variable) {
        outputs[static_cast<int>(node.value) - variable::first_input] = weight[id];
      } else if (node.op == Op::add) {
        add(node.a, weight[id]);
        add(node.b, weight[id]);
      } else {
        const bool first = graph_[node.a].linear;
        add(first ? node.a : node.b, graph_.product(first ? node.b : node.a, weight[id]));
      }
    }
    pair_.inputs = targets;
    pair_.outputs = std::move(outputs);
  }

  void add_dipoles() {
    // Takes each component's input as `value(charge, dipole)`.
    const auto fed = [&](const Ids& roots, const auto& value) {
      Assignment inputs;
      for (int s = 0; s < pair_.inputs; ++s) {
        inputs[variable::first_input + s] =
            value(input(4 * s), mapped({input(4 * s + 1), input(4 * s + 2), input(4 * s + 3)}));
      }
      return graph_.substitute(roots, inputs);
    };
    Ids sums = fed(pair_.outputs, [](Id charge, const Vector&) { return charge; });
    const auto subtract = [&](const Ids& terms) {
      for (std::size_t t = 0; t < sums.size(); ++t) {
        sums[t] = graph_.make(Op::subtract, sums[t], terms[t]);
      }
    };
    for (int axis = 0; axis < 3; ++axis) {
      subtract(fed(graph_.differentiate(pair_.outputs, {{axis, graph_.constant(1)}}),
                   [axis](Id, const Vector& dipole) { return dipole[axis]; }));
    }
    subtract(fed(radial(pair_.outputs), [&](Id, const Vector& dipole) { return along(dipole); }));
    pair_.inputs *= 4;
    pair_.outputs = std::move(sums);
  }

  void add_derivatives(int derivatives) {
    std::vector<Ids> parts = {pair_.outputs};
    for (int axis = 0; axis < 3 && derivatives > 0; ++axis) {
      parts.push_back(partial(pair_.outputs, axis));
    }
    for (int i = 0; i < 6 && derivatives > 1; ++i) {
      parts.push_back(partial(parts[1 + hessian_axes[i][0]], hessian_axes[i][1]));
    }
    pair_.outputs.clear();
    for (std::size_t t = 0; t < parts[0].size(); ++t) {
      for (const Ids& part : parts) pair_.outputs.push_back(part[t]);
    }
  }

  /// Gives the scale its value: 1, or if `narrow` the root of the distance in the steepest power.
  void fix_scale(bool narrow) {
    const Id base = narrow ? graph_.steepest_distance(pair_.outputs) : graph_.constant(1);
    pair_.outputs =
        graph_.substitute(pair_.outputs, {{variable::scale, graph_.power(base, 0.5)},
                                          {variable::inverse_scale, graph_.power(base, -0.5)}});
  }

  void map_points() {
    const Vector r = mapped({graph_.variable(0), graph_.variable(1), graph_.variable(2)});
    pair_.outputs = graph_.substitute(
        pair_.outputs, {{0, r[0]}, {1, r[1]}, {2, r[2]}, {variable::square, dot(r, r)}});
  }

  /// Whether the outputs divide by something that is 0 at r = 0, or take its root.
  bool needs_direction() {
    const Ids order = graph_.needed(pair_.outputs);
    const std::vector<double> values =
        graph_.evaluate(order, std::vector<double>(variable::first_input + pair_.inputs));
    return std::ranges::any_of(order, [&](Id id) {
      const Graph::Node node = graph_[id];
      if (node.op != Op::power || values[node.a] != 0) return false;
      return values[node.b] < 0 || !is_whole(values[node.b]);
    });
  }

  /// As `map_points` with `matrix / radius`, by way of a unit vector and a length. Each node
  /// becomes a power of the length times what is left, so that powers meet before any is computed.
  void map_directions(const Matrix3& matrix, double radius) {
    matrix_ = matrix;
    const auto [unit, lifted] = polar();
    const Id small = kept(graph_.times(1 / lift, kept(graph_.times(1 / radius, lifted))));
    // The inverse of the length may overflow, but not its root.
    const Id root = kept(graph_.times(std::sqrt(lift), graph_.power(lifted, -0.5)));
    const auto raised = [&](Id id, double power) {
      while (power <= -1) {
        for (const Id factor : {graph_.constant(radius), root, root})
          id = kept(graph_.product(id, factor));
        ++power;
      }
      return graph_.product(id, graph_.power(small, power));
    };
    Ids rest(graph_.size());
    std::vector<double> powers(graph_.size());
    const auto over = [&](Id id, double power) {
      return id == Graph::none ? id : raised(rest[id], powers[id] - power);
    };
    for (const Id id : graph_.needed(pair_.outputs)) {
      const auto [op, a, b, value, linear, uniform, axes] = graph_[id];
      if (a == Graph::none) {
        const bool is_point = op == Op::variable && !linear;
        powers[id] = !is_point ? 0 : value == variable::square ? 2 : 1;
        rest[id] = !is_point         ? id
                   : powers[id] == 2 ? graph_.constant(1)
                                     : unit[static_cast<int>(value)];
      } else if (op == Op::with_slope) {
        powers[id] = powers[a];
        rest[id] = rest[a];
      } else if (op == Op::multiply || op == Op::power) {
        powers[id] = op == Op::power ? powers[a] * graph_[b].value : powers[a] + powers[b];
        rest[id] = graph_.make(op, rest[a], rest[b]);
      } else {
        powers[id] = op == Op::add ? std::min(powers[a], powers[b]) : 0;
        const Id first = over(a, powers[id]);
        rest[id] = graph_.make(op, first, over(b, powers[id]));
      }
    }
    for (Id& output : pair_.outputs) output = over(output, 0);
  }

  void repeat(int nrhs) {
    const Ids one = pair_.outputs;
    for (int rhs = 1; rhs < nrhs; ++rhs) {
      Assignment inputs;
      for (int i = 0; i < pair_.inputs; ++i) {
        inputs[variable::first_input + i] = input(rhs * pair_.inputs + i);
      }
      for (const Id output : graph_.substitute(one, inputs)) pair_.outputs.push_back(output);
    }
    pair_.inputs *= nrhs;
  }

 private:
  Id input(int number) { return graph_.variable(variable::first_input + number); }

  /// The same value, which no simplification looks into.
  Id kept(Id id) { return graph_.insert({Op::with_slope, id, graph_.constant(0)}); }

  /// The direction of the mapped point, and its length times `lift`.
  std::pair<Vector, Id> polar() {
    Vector v{};
    Id size = graph_.constant(0);
    for (int axis = 0; axis < 3; ++axis) {
      v[axis] = kept(graph_.times(lift, graph_.variable(axis)));
      size = graph_.sum(size, graph_.make(Op::abs, v[axis]));
    }
    for (Id& x : v) x = kept(graph_.product(x, graph_.power(size, -1)));
    v = mapped(v);
    for (Id& x : v) x = kept(x);
    const Id square = dot(v, v);
    const Id inverse = kept(graph_.power(square, -0.5));
    for (Id& x : v) x = kept(graph_.product(x, inverse));
    return {v, kept(graph_.product(size, graph_.product(square, inverse)))};
  }

  Id dot(const Vector& a, const Vector& b) {
    Id sum = graph_.constant(0);
    for (int axis = 0; axis < 3; ++axis) sum = graph_.sum(sum, graph_.product(a[axis], b[axis]));
    return sum;
  }

  Vector constants(double x, double y, double z) {
    return {graph_.constant(x), graph_.constant(y), graph_.constant(z)};
  }

  Vector mapped(const Vector& v) {
    const auto row = [&](int i) {
      return dot(constants(matrix_[i][0], matrix_[i][1], matrix_[i][2]), v);
    };
    return {row(0), row(1), row(2)};
  }

  /// d . r / scale
  Id along(const Vector& d) {
    const Id inverse = graph_.variable(variable::inverse_scale);
    const auto unit = [&](int axis) { return graph_.product(graph_.variable(axis), inverse); };
    return dot(d, {unit(0), unit(1), unit(2)});
  }

  /// 2 scale d/ds
  Ids radial(const Ids& roots) {
    return graph_.differentiate(
        roots, {{variable::square, graph_.times(2, graph_.variable(variable::scale))}});
  }

  /// Along an axis of the unmapped points.
  Ids partial(const Ids& roots, int axis) {
    const Vector d = constants(matrix_[0][axis], matrix_[1][axis], matrix_[2][axis]);
    Ids slopes = graph_.differentiate(roots, {{0, d[0]}, {1, d[1]}, {2, d[2]}});
    const Ids outward = radial(roots);
    for (std::size_t t = 0; t < roots.size(); ++t) {
      slopes[t] = graph_.sum(slopes[t], graph_.product(along(d), outward[t]));
    }
    return slopes;
  }

  PairFormula& pair_;
  Graph& graph_;
  Matrix3 matrix_;
};

Matrix3 divided(Matrix3 matrix, double by) {
  for (int i = 0; i < 9; ++i) matrix[i / 3][i % 3] /= by;
  return matrix;
}

}  // namespace

PairFormula derive(const PairFormula& kernel, Matrix3 matrix, const DirectShape& shape,
                   bool narrow) {
  PairFormula pair = kernel;
  Derivation derivation(pair, divided(matrix, shape.transposed ? -1 : 1));
  derivation.take_shape(shape);
  derivation.fix_scale(narrow);
  derivation.map_points();
  derivation.repeat(shape.nrhs);
  return pair;
}

PairFormula derive_within(double radius, const PairFormula& kernel, Matrix3 matrix,
                          const DirectShape& shape) {
  PairFormula pair = kernel;
  if (shape.transposed) matrix = divided(matrix, -1);
  Derivation derivation(pair, divided(matrix, radius));
  derivation.take_shape(shape);
  derivation.fix_scale(false);
  if (derivation.needs_direction()) {
    derivation.map_directions(matrix, radius);
  } else {
    derivation.map_points();
  }
  derivation.repeat(shape.nrhs);
  return pair;
}

PairFormula entries_of(PairFormula pair) {
  Graph& graph = pair.graph;
  Ids entries(pair.outputs.size() * pair.inputs);
  for (int s = 0; s < pair.inputs; ++s) {
    Assignment unit;
    for (int i = 0; i < pair.inputs; ++i) unit[variable::first_input + i] = graph.constant(i == s);
    const Ids column = graph.substitute(pair.outputs, unit);
    for (std::size_t t = 0; t < column.size(); ++t) entries[t * pair.inputs + s] = column[t];
  }
  return {std::move(graph), 0, std::move(entries)};
}

PairFormula is_within(double radius, const Matrix3& matrix) {
  PairFormula pair;
  Graph& graph = pair.graph;
  const Id square = graph.variable(variable::square);
  const Id gap = graph.make(Op::subtract, graph.constant(radius * radius), square);
  pair.outputs = {graph.make(Op::where_positive, gap, graph.constant(1))};
  Derivation(pair, matrix).map_points();
  return pair;
}

}  // namespace farfold::detail

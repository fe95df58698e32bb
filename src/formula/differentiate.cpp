// The rules of differentiation.

#include <numbers>

#include "formula/graph.hpp"

namespace farfold::detail {

/// Given the derivatives of the node's operands. At a kink the derivative is 0.
Id Graph::slope_of(Id id, Id da, Id db) {
  const auto [op, a, b, value, linear, uniform, axes] = nodes_[id];
  const auto choose = [&](Id test, Id if_positive, Id if_negative) {
    const Id first = make(Op::where_positive, test, if_positive);
    return sum(first, make(Op::where_positive, times(-1, test), if_negative));
  };
  const auto chain = [&](Id derivative) { return product(derivative, da); };
  const auto bell = [&](double sign) {
    return times(sign * 2 * std::numbers::inv_sqrtpi, make(Op::exp, times(-1, power(a, 2))));
  };
  // clang-format off
  switch (op) {
    case Op::add: return sum(da, db);
    case Op::multiply: { const Id first = chain(b); return sum(first, product(a, db)); }
    case Op::min: return choose(make(Op::subtract, b, a), da, db);
    case Op::max: return choose(make(Op::subtract, a, b), da, db);
    case Op::where_positive: return make(op, a, db);
    case Op::power: { const double p = nodes_[b].value; return chain(times(p, power(a, p - 1))); }
    case Op::abs: return choose(a, da, times(-1, da));
    case Op::exp: return chain(id);
    case Op::expm1: return chain(make(Op::exp, a));
    case Op::log: return chain(power(a, -1));
    case Op::log1p: return chain(power(sum(a, constant(1)), -1));
    case Op::sin: return chain(make(Op::cos, a));
    case Op::cos: return chain(times(-1, make(Op::sin, a)));
    case Op::tanh: { const Id square = power(id, 2); return chain(make(Op::subtract, constant(1), square)); }
    case Op::atan: { const Id square = power(a, 2); return chain(power(sum(square, constant(1)), -1)); }
    case Op::erf: return chain(bell(1));
    default: return chain(bell(-1));
  }
  // clang-format on
}

Ids Graph::differentiate(const Ids& roots, const Assignment& slopes) {
  const Id zero = constant(0);
  const auto slope_of_variable = [&](int number) {
    return slopes.contains(number) ? slopes.at(number) : zero;
  };
  Ids slope(size(), zero);
  for (const Id id : needed(roots)) {
    const Node node = nodes_[id];
    if (node.op == Op::variable) {
      slope[id] = slope_of_variable(static_cast<int>(node.value));
    } else if (node.op == Op::with_slope) {
      slope[id] = product(node.b, slope_of_variable(variable::square));
    } else if (!node.uniform) {
      const Id db = node.b == none ? zero : slope[node.b];
      if (slope[node.a] != zero || db != zero) slope[id] = slope_of(id, slope[node.a], db);
    }
  }
  Ids results;
  for (const Id root : roots) results.push_back(slope[root]);
  return results;
}

}  // namespace farfold::detail

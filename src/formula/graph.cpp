#include "formula/graph.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "core/fail.hpp"

namespace farfold::detail {
namespace {

constexpr int max_nodes = 200'000;

/// Whether constants may be merged into this one, which a float must then hold.
bool is_moderate(double factor) { return std::abs(factor) > 1e-30 && std::abs(factor) < 1e30; }

}  // namespace

template <class Real>
Real apply(Op op, Real a, std::type_identity_t<Real> b) {
  // clang-format off
  switch (op) {
    case Op::add: return a + b;
    case Op::subtract: return a - b;
    case Op::multiply: return a * b;
    case Op::divide: return a / b;
    case Op::min: return b < a ? b : a;
    case Op::max: return a < b ? b : a;
    case Op::where_positive: return a > 0 ? b : 0;
    case Op::power: return std::pow(a, b);
    case Op::negate: return -a;
    case Op::sqrt: return std::sqrt(a);
    case Op::rsqrt: return 1 / std::sqrt(a);
    case Op::abs: return std::abs(a);
    case Op::exp: return std::exp(a);
    case Op::expm1: return std::expm1(a);
    case Op::log: return std::log(a);
    case Op::log1p: return std::log1p(a);
    case Op::sin: return std::sin(a);
    case Op::cos: return std::cos(a);
    case Op::tanh: return std::tanh(a);
    case Op::atan: return std::atan(a);
    case Op::erf: return std::erf(a);
    case Op::erfc: return std::erfc(a);
    default: return a;
  }
  // clang-format on
}

template double apply(Op, double, double);
template long double apply(Op, long double, long double);

Id Graph::insert(Node node) {
  if (node.a == none) {
    node.uniform = node.op != Op::variable;
    node.linear = !node.uniform && node.value >= variable::first_input;
  } else {
    const Node& a = nodes_[node.a];
    const Node& b = node.b == none ? a : nodes_[node.b];
    node.uniform = a.uniform && b.uniform;
    node.linear = a.linear || b.linear;
    node.value = node.uniform ? apply(node.op, a.value, b.value) : 0;
  }
  const auto identity = std::bit_cast<std::uint64_t>(node.value + 0.0);
  const auto [place, is_new] = known_.try_emplace(
      {node.op, node.a, node.op == Op::parameter ? size() : node.b, identity}, size());
  if (!is_new) return place->second;
  if (size() == max_nodes) {
    fail(ErrorCode::unsupported, "a formula's derivatives take more than ", max_nodes,
         " operations");
  }
  nodes_.push_back(node);
  return place->second;
}

Id Graph::make(Op op, Id a, Id b) {
  if (nodes_[a].op == Op::constant && (b == none || nodes_[b].op == Op::constant)) {
    return constant(apply(op, nodes_[a].value, b == none ? 0 : nodes_[b].value));
  }
  // clang-format off
  switch (op) {
    case Op::add: return sum(a, b);
    case Op::subtract: return sum(a, times(-1, b));
    case Op::multiply: return product(a, b);
    case Op::divide: return product(a, power(b, -1));
    case Op::negate: return times(-1, a);
    case Op::power: return power_of_node(a, b);
    case Op::sqrt: return power(a, 0.5);
    case Op::rsqrt: return power(a, -0.5);
    default: break;
  }
  // clang-format on
  if (op == Op::where_positive && is(b, 0)) return b;
  // log(sqrt(u)) needs no root.
  if (const Power p = as_power(a); op == Op::log && !is_whole(p.exponent)) {
    return times(p.exponent, insert({op, p.base}));
  }
  return insert({op, a, b});
}

Graph::Scaled Graph::split(Id id) {
  const Node node = nodes_[id];
  if (node.op == Op::constant) return {node.value, constant(1)};
  if (node.op == Op::multiply && nodes_[node.a].op == Op::constant) {
    return {nodes_[node.a].value, node.b};
  }
  return {1, id};
}

/// Of a product of parameters and something else, those two. Of any other node, 1 and itself.
std::pair<Id, Id> Graph::split_parameters(Id id) {
  const Node node = nodes_[id];
  if (node.op == Op::multiply && !node.uniform && !node.linear) {
    for (const auto& [a, b] : {std::pair{node.a, node.b}, std::pair{node.b, node.a}}) {
      if (nodes_[a].uniform && nodes_[a].op != Op::constant) return {a, b};
    }
  }
  return {constant(1), id};
}

/// Whether its form shows that it's positive for all r != 0.
bool Graph::is_positive(Id root) const {
  enum { unknown, not_negative, positive };
  std::vector<int> signs(size(), unknown);
  for (const Id id : needed({root})) {
    const auto [op, a, b, value, linear, uniform, axes] = nodes_[id];
    if (uniform) {
      signs[id] = value > 0 ? positive : unknown;
    } else if (op == Op::exp || (op == Op::variable && value == variable::square)) {
      signs[id] = positive;
    } else if (op == Op::add || op == Op::multiply) {
      const auto [least, most] = std::minmax(signs[a], signs[b]);
      signs[id] = op == Op::add && least != unknown ? most : least;
    } else if (op == Op::abs || op == Op::power) {
      const bool is_even = op == Op::abs || is_whole(nodes_[b].value / 2);
      signs[id] = std::max<int>(signs[a], is_even ? not_negative : unknown);
    }
  }
  return signs[root] == positive;
}

/// Only a whole power of a negative base is real, so there the exponent's value is taken.
Id Graph::power_of_node(Id base, Id exponent) {
  const Node node = nodes_[exponent];
  if (node.op == Op::constant || (node.uniform && !is_positive(base))) {
    return power(base, node.value);
  }
  return make(Op::exp, product(exponent, make(Op::log, base)));
}

Graph::Power Graph::as_power(Id id) const {
  const Node& node = nodes_[id];
  return node.op == Op::power ? Power{node.a, nodes_[node.b].value} : Power{id, 1};
}

Id Graph::scaled(double factor, Id core) {
  if (factor == 0) return constant(0);
  if (nodes_[core].op == Op::constant) return constant(factor * nodes_[core].value);
  return factor == 1 ? core : insert({Op::multiply, constant(factor), core});
}

Id Graph::sum(Id a, Id b) {
  if (is(a, 0)) return b;
  if (is(b, 0)) return a;
  if (a > b) std::swap(a, b);
  const Scaled x = split(a);
  const Scaled y = split(b);
  if (x.core == y.core) return scaled(x.factor + y.factor, x.core);
  if (std::abs(x.factor) == std::abs(y.factor) && std::abs(x.factor) != 1) {
    return times(x.factor, sum(x.core, scaled(x.factor == y.factor ? 1 : -1, y.core)));
  }
  if (x.factor == -1 && y.factor == -1) return times(-1, sum(x.core, y.core));
  const int first = nodes_[a].axes;
  const int second = nodes_[b].axes;
  const int axes = first != 0 && second != 0 && (first & second) == 0 ? first | second : 0;
  if (axes == 7) return variable(variable::square);
  return insert({.op = Op::add, .a = a, .b = b, .axes = static_cast<std::uint8_t>(axes)});
}

/// Of two expressions without constant factors. Powers of one base merge, also one level down.
Id Graph::merged_product(Id a, Id b) {
  if (is(a, 1)) return b;
  if (is(b, 1)) return a;
  const auto [first, u] = split_parameters(a);
  const auto [second, v] = split_parameters(b);
  if ((u != a || v != b) && !nodes_[a].linear && !nodes_[b].linear) {
    const Id front = product(nodes_[a].uniform ? a : first, nodes_[b].uniform ? b : second);
    const Id rest = nodes_[a].uniform ? v : nodes_[b].uniform ? u : product(u, v);
    return product(front, rest);
  }
  const Power x = as_power(a);
  const Power y = as_power(b);
  if (x.base == y.base) return power(x.base, x.exponent + y.exponent);
  for (const auto& [outer, factor] : {std::pair{a, y}, std::pair{b, x}}) {
    const Node node = nodes_[outer];
    if (node.op != Op::multiply || nodes_[node.a].op == Op::constant) continue;
    for (const auto& [like, rest] : {std::pair{node.a, node.b}, std::pair{node.b, node.a}}) {
      const Power p = as_power(like);
      // x (x q) shares x q with the other derivatives, and so is cheaper than x^2 q.
      if (p.base != factor.base || (p.exponent == 1 && factor.exponent == 1)) continue;
      return product(rest, power(p.base, p.exponent + factor.exponent));
    }
  }
  return insert({Op::multiply, std::min(a, b), std::max(a, b)});
}

Id Graph::product(Id a, Id b) {
  if (is(a, 0) || is(b, 0)) return constant(0);
  if (nodes_[a].linear || nodes_[b].op == Op::constant) std::swap(a, b);
  const Scaled x = split(a);
  const Scaled y = split(b);
  const double factor = x.factor * y.factor;
  if (!is_moderate(factor) && std::abs(x.factor) != 1 && std::abs(y.factor) != 1) {
    return nodes_[a].op == Op::constant ? scaled(x.factor, b) : insert({Op::multiply, a, b});
  }
  // A constant joins the factor that all inputs share.
  if (nodes_[b].linear && !is(x.core, 1) && std::abs(factor) != 1) {
    return scaled(factor < 0 ? -1 : 1, merged_product(scaled(std::abs(factor), x.core), y.core));
  }
  return scaled(factor, merged_product(x.core, y.core));
}

Id Graph::power(Id base, double exponent) {
  if (exponent == 0) return constant(1);
  if (exponent == 1) return base;
  const Node node = nodes_[base];
  if (node.op == Op::constant) return constant(std::pow(node.value, exponent));
  if (const Scaled x = split(base); x.factor != 1 && is_moderate(std::pow(x.factor, exponent))) {
    return times(std::pow(x.factor, exponent), power(x.core, exponent));
  }
  // Where the base is cut off to 0, so are all derivatives.
  if (exponent > 0 && !is_whole(exponent)) {
    if (node.op == Op::where_positive) return make(node.op, node.a, power(node.b, exponent));
    if (node.op == Op::max && (is(node.a, 0) || is(node.b, 0))) {
      const Id inner = is(node.a, 0) ? node.b : node.a;
      return make(Op::where_positive, inner, power(inner, exponent));
    }
  }
  if (const auto [front, rest] = split_parameters(base); rest != base) {
    const double value = nodes_[front].value;
    if (value == 0 && exponent > 0 && !is_whole(exponent)) return constant(0);
    if (value > 0 || is_whole(exponent)) {
      const Id first = power(front, exponent);
      return product(first, power(rest, exponent));
    }
  }
  const Power p = as_power(base);
  const bool not_negative = !is_whole(p.exponent) || p.base == variable(variable::square);
  if (p.exponent != 1 && (is_whole(exponent) || not_negative)) {
    return power(p.base, p.exponent * exponent);
  }
  const bool is_square = node.op == Op::variable && node.value < 3 && exponent == 2;
  return insert(
      {.op = Op::power,
       .a = base,
       .b = constant(exponent),
       .axes = static_cast<std::uint8_t>(is_square ? 1 << static_cast<int>(node.value) : 0)});
}

Ids Graph::admit(std::span<const Formula> formulas, bool bind) {
  std::map<const FormulaNode*, Id> ids = {{nullptr, none}};
  Ids roots;
  for (const Formula& formula : formulas) {
    int operations = 0;
    const FormulaNode* const root = &FormulaAccess::node(formula);
    for (std::vector<const FormulaNode*> path = {root}; !ids.contains(root);) {
      const FormulaNode& node = *path.back();
      if (const auto* next = (ids.contains(node.a.get()) ? node.b : node.a).get();
          !ids.contains(next)) {
        path.push_back(next);
        continue;
      }
      if (node.a && ++operations > Formula::max_size) {
        fail(ErrorCode::invalid_argument, "a formula takes more than ", Formula::max_size,
             " operations");
      }
      const Op op = bind && node.op == Op::parameter ? Op::constant : node.op;
      const Id id = node.a ? make(op, ids[node.a.get()], ids[node.b.get()])
                           : insert({.op = op, .value = node.value});
      if (bind && std::isnan(nodes_[id].value)) {
        fail(ErrorCode::invalid_argument, "a formula has NaN among its constants");
      }
      ids[&node] = id;
      path.pop_back();
    }
    roots.push_back(ids[root]);
  }
  return roots;
}

Ids Graph::needed(const Ids& roots) const {
  std::vector<bool> used(size());
  for (const Id root : roots) used[root] = true;
  Ids order;
  for (Id id = size() - 1; id >= 0; --id) {
    if (!used[id]) continue;
    order.push_back(id);
    for (const Id operand : {nodes_[id].a, nodes_[id].b}) {
      if (operand != none) used[operand] = true;
    }
  }
  std::ranges::reverse(order);
  return order;
}

bool Graph::reads(Id root, int number) const {
  return std::ranges::any_of(needed({root}), [&](Id id) {
    return nodes_[id].op == Op::variable && nodes_[id].value == number;
  });
}

Id Graph::steepest_distance(const Ids& roots) {
  const Id square = variable(variable::square);
  const auto is_distance = [&](Id id) {
    const Node& node = nodes_[id];
    if (node.op != Op::add || (node.a != square && node.b != square)) return id == square;
    const Node& softening = nodes_[node.a == square ? node.b : node.a];
    return softening.uniform && softening.value >= 0;
  };
  Power steepest{constant(1), -1};
  for (const Id id : needed(roots)) {
    const Power p = as_power(id);
    if (p.exponent < steepest.exponent && is_distance(p.base)) steepest = p;
  }
  return steepest.base;
}

Ids Graph::substitute(const Ids& roots, const Assignment& values) {
  Ids image(size());
  for (const Id id : needed(roots)) {
    const Node node = nodes_[id];
    if (node.a != none) {
      const Id b = node.b == none ? none : image[node.b];
      image[id] = image[node.a] == node.a && b == node.b ? id : make(node.op, image[node.a], b);
      continue;
    }
    const auto given =
        node.op == Op::variable ? values.find(static_cast<int>(node.value)) : values.end();
    image[id] = given == values.end() ? id : given->second;
  }
  Ids results;
  for (const Id root : roots) results.push_back(image[root]);
  return results;
}

std::vector<double> Graph::evaluate(const Ids& order, std::span<const double> variables) const {
  std::vector<double> values(size());
  for (const Id id : order) {
    const Node& node = nodes_[id];
    if (node.a != none) {
      values[id] = apply(node.op, values[node.a], node.b == none ? 0 : values[node.b]);
    } else {
      values[id] = node.uniform ? node.value : variables[static_cast<int>(node.value)];
    }
  }
  return values;
}

}  // namespace farfold::detail

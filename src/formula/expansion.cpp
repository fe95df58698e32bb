#include "formula/expansion.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <iterator>
#include <map>
#include <ranges>
#include <span>
#include <utility>

namespace farfold::detail {
namespace {

using Coefficient = Series::Coefficient;
using Term = Series::Term;

/// Enough for double precision at a third of the way to a pole.
constexpr std::size_t max_terms = 40;
/// A series that was cut off has more terms than this, unless most have cancelled.
constexpr std::size_t few_terms = 8;
/// A product with more parts stays a factor.
constexpr std::size_t max_parts = 64;
/// How much more the last terms weigh in a third derivative than in the value.
constexpr double tail_weight = 1e4;

Coefficient size_at(const Term& term, double r) {
  return std::abs(term.coefficient) * std::pow(Coefficient{r}, static_cast<int>(term.power));
}

Coefficient size_at(std::span<const Term> terms, double r) {
  Coefficient size = 0;
  for (const Term& term : terms) size += size_at(term, r);
  return size;
}

/// Makes the node of a coefficient.
using Leaf = std::function<Id(const Term&)>;

/// The terms, whose powers ascend in steps of at least 2, by Horner's rule in r^2. Its derivatives
/// are given in the same form, which is shorter than the rules of differentiation would make them.
Id horner(Graph& graph, std::vector<Term> terms, int derivatives, const Leaf& leaf) {
  const Id square = graph.variable(variable::square);
  Id sum = graph.constant(0);
  double last = 0;
  for (auto& [power, coefficient] : std::views::reverse(terms)) {
    sum = graph.product(sum, graph.power(square, (last - power) / 2));
    sum = graph.sum(leaf({power, coefficient}), sum);
    last = power;
    coefficient *= power / 2;
    power -= 2;
  }
  sum = graph.product(sum, graph.power(square, last / 2));
  if (derivatives == 0 || terms.size() < 2) return sum;
  std::erase_if(terms, [](const Term& term) { return term.power == -2; });
  return graph.insert(
      {Op::with_slope, sum, horner(graph, std::move(terms), derivatives - 1, leaf)});
}

/// The terms as a function of r / length, times `length^degree`.
Id polynomial(Graph& graph, std::span<const Term> terms, double length, int degree, int derivatives,
              const Leaf& leaf) {
  std::vector<Term> even;
  std::vector<Term> odd;
  for (const auto& [power, coefficient] : terms) {
    const Coefficient scaled = coefficient * std::pow(Coefficient{length}, power + degree);
    (is_whole(power / 2) ? even : odd).push_back({power, scaled});
  }
  const Id first = horner(graph, std::move(even), derivatives, leaf);
  return graph.sum(first, horner(graph, std::move(odd), derivatives, leaf));
}

/// Without the last terms, as far as they are negligible beside one that every derivative keeps.
std::span<const Term> shortened(std::span<const Term> terms, double r, int derivatives,
                                double epsilon) {
  Coefficient largest = 0;
  std::size_t count = 0;
  for (std::size_t i = 0; i < terms.size(); ++i) {
    const Coefficient weight =
        size_at(terms[i], r) * std::pow(std::abs(terms[i].power), derivatives);
    if (weight >= epsilon * largest) count = i + 1;
    if (terms[i].power >= derivatives) largest = std::max(largest, weight);
  }
  return terms.first(count);
}

/// The terms up to the first multiple of `degree` that reaches `last`. After the first even or odd
/// power, none of its kind is left out.
std::vector<Term> padded(const Series& series, double last, int degree) {
  const double end = std::ceil(std::max(last, 1.0) / degree) * degree;
  std::map<double, Coefficient> all;
  for (const auto& [power, coefficient] : series.terms) {
    if (power <= end) all[power] = coefficient;
    for (int step = 2; power + step <= end; step += 2) all.try_emplace(power + step, 0);
  }
  std::vector<Term> terms;
  terms.reserve(all.size());
  for (const auto& [power, coefficient] : all) terms.push_back({power, coefficient});
  return terms;
}

}  // namespace

std::optional<Expansion> Expansion::of(const PairFormula& pair) {
  Expansion expansion(pair);
  bool is_radial = false;
  for (const Id id : pair.graph.needed(pair.outputs)) {
    if (!expansion.expand(id)) return std::nullopt;
    is_radial |= pair.graph[id].op == Op::variable && pair.graph[id].value == variable::square;
  }
  return is_radial ? std::optional(std::move(expansion)) : std::nullopt;
}

/// Null if the node has other factors.
const Series* Expansion::radial(Id id) const {
  const Sum& sum = sums_[id];
  return sum.size() == 1 && sum.begin()->first.empty() ? &sum.begin()->second : nullptr;
}

/// Of a node that is not radial.
Expansion::Sum Expansion::combined(Id id) const {
  const auto product = [](const Sum& a, const Sum& b) {
    Sum sum;
    for (const auto& [first, x] : a) {
      for (const auto& [second, y] : b) {
        Ids factors;
        std::ranges::merge(first, second, std::back_inserter(factors));
        sum[factors] = sum[factors] + x * y;
      }
    }
    return sum;
  };
  const Graph::Node& node = pair_->graph[id];
  Sum sum;
  if (node.op == Op::add) {
    sum = sums_[node.a];
    for (const auto& [factors, series] : sums_[node.b]) sum[factors] = sum[factors] + series;
  } else if (node.op == Op::multiply && sums_[node.a].size() * sums_[node.b].size() <= max_parts) {
    sum = product(sums_[node.a], sums_[node.b]);
  } else if (node.op == Op::power && sums_[node.a].size() == 1) {
    const double exponent = pair_->graph[node.b].value;
    if (is_whole(exponent) && exponent > 0 && exponent <= few_terms) sum = sums_[node.a];
    for (int i = 1; !sum.empty() && i < exponent; ++i) sum = product(sum, sums_[node.a]);
  }
  return sum.empty() ? Sum{{{id}, Series::monomial(1)}} : sum;
}

/// Returns whether the node has an expansion.
bool Expansion::expand(Id id) {
  const Graph& graph = pair_->graph;
  const auto [op, first, second, value, linear, uniform, axes] = graph[id];
  const Series* const a = first == Graph::none ? nullptr : radial(first);
  const Series* const b = second == Graph::none ? a : radial(second);
  if (op == Op::constant) {
    sums_[id][{}] = Series::monomial(value);
  } else if (op == Op::variable && value == variable::square) {
    sums_[id][{}] = {.terms = {{2, 1}}, .capacity = max_terms};
  } else if (a == nullptr || b == nullptr) {
    sums_[id] = combined(id);
  } else {
    if (op >= Op::exp && a->diverges()) return false;
    if (op == Op::min || op == Op::max) signs_.push_back(*a + -*b);
    if (op == Op::abs || op == Op::where_positive ||
        (op == Op::power && !is_whole(graph[second].value))) {
      signs_.push_back(*a);
    }
    sums_[id][{}] = apply(op, *a, *b, NAN);
  }
  return std::ranges::all_of(std::views::values(sums_[id]), [](const Series& series) {
    return series.order > few_terms && std::ranges::all_of(series.terms, is_whole, &Term::power);
  });
}

double Expansion::radius(double epsilon) const {
  std::vector<const Series*> all;
  for (const Sum& sum : sums_) {
    for (const Series& series : std::views::values(sum)) all.push_back(&series);
  }
  for (const Series& sign : signs_) all.push_back(&sign);
  // Starting from the formula's own lengths, the result scales with them.
  double r = 0;
  for (const Series* series : all) {
    if (series->terms.size() < 2) continue;
    const Term& first = series->terms.front();
    const Term& last = series->terms.back();
    const Coefficient ratio = std::abs(first.coefficient / last.coefficient);
    r = std::max(r, static_cast<double>(std::pow(ratio, 1 / (last.power - first.power))));
  }
  r = r == 0 ? 1 : 3 * std::min(r, 1e300);
  const auto shrink_until_small = [&](std::span<const Term> terms, std::size_t last, double share) {
    while (r > 1e-300 && !(size_at(terms.last(last), r) / size_at(terms, r) <= share)) r *= 0.875;
  };
  for (const Series& sign : signs_) {
    if (sign.terms.size() > 1) shrink_until_small(sign.terms, sign.terms.size() - 1, 0.49);
  }
  for (const Series* series : all) {
    if (std::isfinite(series->order) && series->terms.size() > few_terms) {
      shrink_until_small(series->terms, 2, epsilon / tail_weight);
    }
  }
  return r;
}

PairFormula Expansion::written(double length, int derivatives, double epsilon, int degree) const {
  const Graph& from = pair_->graph;
  PairFormula pair;
  pair.inputs = pair_->inputs;
  Graph& graph = pair.graph;
  Ids factors(from.size());
  std::map<std::pair<double, double>, Id> parameters;
  const Leaf leaf = [&](const Term& term) {
    const auto value = static_cast<double>(term.coefficient);
    if (degree == 0) return graph.constant(value);
    // Series that repeat share their nodes. Zeros are equal by chance.
    const Id fresh = graph.parameter(value);
    return value == 0 ? fresh : parameters.try_emplace({term.power, value}, fresh).first->second;
  };
  const auto write = [&](Id id) {
    if (id == Graph::none) return id;
    Id sum = graph.constant(0);
    for (const auto& [list, series] : sums_[id]) {
      // A coordinate's length joins the coefficients, whose range it offsets.
      int coordinates = 0;
      Id product = graph.constant(1);
      for (const Id factor : list) {
        coordinates += from[factor].op == Op::variable && !from[factor].linear ? 1 : 0;
        product = graph.product(product, factors[factor]);
      }
      const auto needed = shortened(series.terms, length, derivatives, epsilon);
      const std::vector<Term> terms = degree != 0 && !needed.empty() && std::isfinite(series.order)
                                          ? padded(series, needed.back().power, degree)
                                          : std::vector(needed.begin(), needed.end());
      const Id radial = polynomial(graph, terms, length, coordinates, derivatives, leaf);
      sum = graph.sum(sum, graph.product(radial, product));
    }
    return sum;
  };
  for (const Id id : from.needed(pair_->outputs)) {
    if (!sums_[id].contains({id})) continue;
    const Graph::Node& node = from[id];
    const Id a = write(node.a);
    factors[id] = a == Graph::none ? graph.insert(node) : graph.make(node.op, a, write(node.b));
  }
  for (const Id output : pair_->outputs) pair.outputs.push_back(write(output));
  return pair;
}

}  // namespace farfold::detail

#include "formula/jumps.hpp"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <vector>

namespace farfold::detail {
namespace {

/// The spiral's radius is 10^t, over all lengths that float serves.
constexpr double decades = 15;
constexpr double step = 1.0 / 41;
/// Of the values a step away.
constexpr double least_jump = 1e-7;

bool is_branch(const Graph::Node& node) {
  const Op op = node.op;
  return !node.uniform &&
         (op == Op::where_positive || op == Op::min || op == Op::max || op == Op::abs);
}

class Spiral {
 public:
  explicit Spiral(const PairFormula& pair) : pair_(pair), order_(pair.graph.needed(pair.outputs)) {
    std::ranges::copy_if(order_, std::back_inserter(branches_),
                         [&](Id id) { return is_branch(pair.graph[id]); });
  }

  [[nodiscard]] bool has_branches() const { return !branches_.empty(); }

  /// Which way each branch goes.
  [[nodiscard]] std::vector<bool> choices(double t) const {
    const std::vector<double> values = at(t);
    std::vector<bool> taken;
    taken.reserve(branches_.size());
    for (const Id id : branches_) {
      const Graph::Node& node = pair_.graph[id];
      taken.push_back(values[node.a] >
                      (node.op == Op::min || node.op == Op::max ? values[node.b] : 0));
    }
    return taken;
  }

  [[nodiscard]] bool jumps_between(double low, double high) const {
    const std::vector<double> before = at(low - step);
    const std::vector<double> left = at(low);
    const std::vector<double> right = at(high);
    const std::vector<double> after = at(high + step);
    return std::ranges::any_of(pair_.outputs, [&](Id id) {
      return std::abs(left[id] - right[id]) >
             least_jump * std::max(std::abs(before[id]), std::abs(after[id]));
    });
  }

 private:
  [[nodiscard]] std::vector<double> at(double t) const {
    const double r = std::pow(10, t);
    const double polar = 1 + 7 * t;
    const double azimuth = 2 + 17 * t;
    std::vector variables = {r * std::sin(polar) * std::cos(azimuth),
                             r * std::sin(polar) * std::sin(azimuth),
                             r * std::cos(polar),
                             r * r,
                             r,
                             1 / r};
    for (int input = 0; input < pair_.inputs; ++input) variables.push_back(std::sqrt(2 + input));
    return pair_.graph.evaluate(order_, variables);
  }

  const PairFormula& pair_;
  Ids order_;
  Ids branches_;
};

}  // namespace

bool has_branch(const PairFormula& pair) {
  return std::ranges::any_of(pair.graph.needed(pair.outputs),
                             [&](Id id) { return is_branch(pair.graph[id]); });
}

bool has_jump(const PairFormula& pair) {
  const Spiral spiral(pair);
  for (double low = -decades; spiral.has_branches() && low < decades;) {
    const std::vector<bool> choices = spiral.choices(low);
    double high = low + step;
    if (spiral.choices(high) != choices) {
      // Far enough from the switch for rounding not to flip it back.
      while (high - low > 1e-12) {
        const double middle = (low + high) / 2;
        (spiral.choices(middle) == choices ? low : high) = middle;
      }
      high += 1e-12;
      if (spiral.jumps_between(low - 1e-12, high)) return true;
    }
    low = high;
  }
  return false;
}

}  // namespace farfold::detail

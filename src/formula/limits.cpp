// Formulas often give 0 / 0 at r = 0, and lose their digits close to it. So a pair is expanded in
// powers of t along a few rays r = t u, and a limit exists if all rays agree on it.

#include "formula/limits.hpp"

#include <algorithm>
#include <cmath>

#include "formula/series.hpp"

namespace farfold::detail {
namespace {

struct Ray {
  double direction[3];
  /// Stands for log t. It differs from ray to ray, so a logarithm that stays has no limit.
  double log_t;
};

constexpr Ray rays[] = {{{0.37, 0.81, 0.59}, -41},
                        {{-0.91, -0.23, -0.47}, -53},
                        {{0.29, -0.67, 0.97}, -67},
                        {{-0.43, 0.19, -0.83}, -79}};

/// [input][output]
std::vector<Series> expand(const PairFormula& pair, const Ray& ray) {
  const auto [x, y, z] = ray.direction;
  const Ids order = pair.graph.needed(pair.outputs);
  std::vector<Series> values(pair.graph.size());
  std::vector<Series> entries;
  for (int input = 0; input < pair.inputs; ++input) {
    for (const Id id : order) {
      const Graph::Node& node = pair.graph[id];
      if (input != 0 && !node.linear) continue;
      if (node.a != Graph::none) {
        values[id] = apply(node.op, values[node.a], values[std::max(node.b, 0)], ray.log_t);
      } else if (node.op == Op::constant) {
        values[id] = Series::monomial(node.value);
      } else if (node.linear) {
        values[id] = Series::monomial(node.value == variable::first_input + input ? 1 : 0);
      } else if (node.value == variable::square) {
        values[id] = Series::monomial(x * x + y * y + z * z, 2);
      } else {
        values[id] = Series::monomial(ray.direction[static_cast<int>(node.value)], 1);
      }
    }
    for (const Id output : pair.outputs) entries.push_back(values[output]);
  }
  return entries;
}

double limit_of(const Series& entry) {
  const auto limit = static_cast<double>(entry.limit().value_or(0));
  return std::isfinite(limit) ? limit : 0;
}

}  // namespace

bool is_singular(const PairFormula& pair) {
  return std::ranges::any_of(expand(pair, rays[0]), &Series::diverges);
}

std::vector<Limit> find_limits(const PairFormula& pair) {
  const int outputs = static_cast<int>(pair.outputs.size());
  std::vector<Limit> limits;
  for (const Series& entry : expand(pair, rays[0])) {
    const int index = static_cast<int>(limits.size());
    limits.push_back({index % outputs, index / outputs, limit_of(entry)});
  }
  for (const Ray& ray : std::span(rays).subspan(1)) {
    const std::vector<Series> entries = expand(pair, ray);
    std::erase_if(limits, [&](const Limit& first) {
      const double other = limit_of(entries[first.input * outputs + first.output]);
      return !(std::abs(other - first.value) < 1e-9 * std::abs(first.value));
    });
  }
  return limits;
}

}  // namespace farfold::detail

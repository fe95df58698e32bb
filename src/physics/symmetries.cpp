#include "physics/symmetries.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <vector>

namespace farfold::detail {
namespace {

constexpr int probe_count = 240;
/// Their multiples spread evenly over a cube.
constexpr std::array steps{0.8191725133961645, 0.6710436067037893, 0.5497004779019703};

/// The kernel at points in all directions, at lengths from 2^-60 to 2^60 and most of them near 1.
/// Each coordinate is then multiplied by its `factor`. The result is [entry][probe].
std::vector<double> probe(const KernelAccess::Evaluate& kernel, std::size_t entries,
                          const std::array<double, 3>& factors) {
  std::vector<double> values(entries * probe_count);
  std::vector<double> matrix(entries);
  for (int i = 0; i < probe_count; ++i) {
    const double place = 2.0 * i / (probe_count - 1) - 1;
    const double length = std::exp2(60 * place * std::abs(place));
    double r[3];
    for (int axis = 0; axis < 3; ++axis) {
      r[axis] = factors[axis] * length * (2 * std::fmod((i + 1) * steps[axis], 1.0) - 1);
    }
    // One point takes the standard library's functions, which hold over their whole ranges.
    kernel(&r[0], &r[1], &r[2], 1, matrix.data());
    for (std::size_t e = 0; e < entries; ++e) values[e * probe_count + i] = matrix[e];
  }
  return values;
}

/// Whether an entry has `moved` = factor `plain` wherever both are in range, and that is often
/// enough.
bool holds(const std::vector<double>& plain, const std::vector<double>& moved, int entry,
           double factor) {
  int evidence = 0;
  for (int i = entry * probe_count; i < (entry + 1) * probe_count; ++i) {
    const double implied = factor * plain[i];
    if (std::isnan(implied) != std::isnan(moved[i])) return false;
    const double size = std::max(std::abs(implied), std::abs(moved[i]));
    if (!(size > 1e-200 && size < 1e200)) continue;
    if (std::abs(moved[i] - implied) > 1e-12 * size) return false;
    ++evidence;
  }
  return evidence >= 8;
}

/// An entry that is not 0, between two components of a list that has the targets' first.
struct Link {
  int target, source;
  bool is_odd;
};

/// Which components a mirror negates, so that it negates exactly the odd entries.
std::optional<std::vector<bool>> negated_components(std::vector<Link> links, int components) {
  std::vector<bool> negated(components);
  std::vector<bool> known(components);
  while (!links.empty()) {
    auto next =
        std::ranges::find_if(links, [&](Link l) { return known[l.target] || known[l.source]; });
    if (next == links.end()) next = links.begin();
    auto [to, from, is_odd] = *next;
    links.erase(next);
    if (known[to]) std::swap(to, from);
    if (known[to] && negated[to] != (negated[from] != is_odd)) return std::nullopt;
    negated[to] = negated[from] != is_odd;
    known[to] = known[from] = true;
  }
  return negated;
}

/// What a formula's structure shows of its parity. A sum of an even and an odd term may put a
/// feature off the mirror, where probes would miss it.
enum class Symmetry { even, odd, unknown, shifted };

/// By node.
std::vector<Symmetry> structural_parities(const PairFormula& entries, int axis) {
  using enum Symmetry;
  const Graph& graph = entries.graph;
  std::vector<Symmetry> kinds(graph.size(), even);
  for (const Id id : graph.needed(entries.outputs)) {
    const auto [op, first, second, value, linear, uniform, axes] = graph[id];
    const Symmetry a = first == Graph::none ? even : kinds[first];
    const Symmetry b = second == Graph::none ? even : kinds[second];
    Symmetry& kind = kinds[id] = std::max(a, b);
    if (op == Op::variable && value == axis) kind = odd;
    if (kind != odd || op == Op::variable) continue;
    if (op == Op::add) {
      kind = a == b ? odd : shifted;
    } else if (op == Op::multiply) {
      kind = a == b ? even : odd;
    } else if (op == Op::abs || op == Op::cos) {
      kind = even;
    } else if (op == Op::power) {
      const double rest = std::abs(std::fmod(graph[second].value, 2));
      kind = rest == 0 ? even : rest == 1 ? odd : unknown;
    } else if (op != Op::sin && op != Op::tanh && op != Op::atan && op != Op::erf) {
      kind = unknown;
    }
  }
  return kinds;
}

void find_parity(const PairFormula& entries, const std::vector<double>& plain,
                 const std::vector<double>& mirrored, int axis, Parity& parity,
                 KernelShape& shape) {
  const int parts = shape.is_complex ? 2 : 1;
  const int targets = shape.targets / parts;
  const std::vector<Symmetry> kinds = structural_parities(entries, axis);
  std::vector<Link> links;
  for (int e = 0; e < shape.entries(); ++e) {
    const Id entry = entries.outputs[e];
    if (entries.graph.is(entry, 0)) continue;
    const bool probed = kinds[entry] == Symmetry::unknown;
    const bool is_even = probed ? holds(plain, mirrored, e, 1) : kinds[entry] == Symmetry::even;
    const bool is_odd = probed ? holds(plain, mirrored, e, -1) : kinds[entry] == Symmetry::odd;
    if (!is_even && !is_odd) return;
    links.push_back({e / shape.sources / parts, targets + e % shape.sources / parts, !is_even});
  }
  const auto negated = negated_components(links, targets + shape.sources / parts);
  if (!negated) return;
  const bool is_scalar = shape.entries() == parts * parts;
  if (parity == Parity::none) parity = is_scalar && (*negated)[0] ? Parity::odd : Parity::even;
  if (is_scalar) return;
  for (int t = 0; t < shape.targets; ++t) {
    if ((*negated)[t / parts] != (parity == Parity::odd)) shape.target_parity[t] |= 4 >> axis;
  }
  for (int s = 0; s < shape.sources; ++s) {
    if ((*negated)[targets + s / parts]) shape.source_parity[s] |= 4 >> axis;
  }
}

/// By node, the degree that the formula's structure shows, or NaN. Probes alone could miss a narrow
/// feature, which would then appear at every level.
std::vector<double> structural_degrees(const PairFormula& entries) {
  const Graph& graph = entries.graph;
  std::vector<double> degrees(graph.size());
  for (const Id id : graph.needed(entries.outputs)) {
    const auto& node = graph[id];
    const double a = node.a == Graph::none ? 0 : degrees[node.a];
    const double b = node.b == Graph::none ? 0 : degrees[node.b];
    double& degree = degrees[id];
    if (node.op == Op::variable) {
      degree = node.value == variable::square ? 2 : 1;
    } else if (node.op == Op::multiply) {
      degree = a + b;
    } else if (node.op == Op::power) {
      degree = a * graph[node.b].value;
    } else if (node.op == Op::where_positive) {
      degree = std::isnan(a) ? a : b;
    } else if (node.op == Op::abs || (node.b != Graph::none && graph.is(node.b, 0))) {
      degree = a;
    } else if (node.b != Graph::none && graph.is(node.a, 0)) {
      degree = b;
    } else {
      // The two terms of a sum must agree, and the argument of a function must have degree 0.
      degree = std::abs(a - b) < 1e-14 ? b : NAN;
    }
  }
  return degrees;
}

std::optional<double> find_homogeneity(const PairFormula& entries, const std::vector<double>& plain,
                                       const std::vector<double>& doubled) {
  const std::vector<double> degrees = structural_degrees(entries);
  std::optional<double> common;
  for (int e = 0; e < std::ssize(entries.outputs); ++e) {
    if (entries.graph.is(entries.outputs[e], 0)) continue;
    const double degree = degrees[entries.outputs[e]];
    common = common.value_or(degree);
    if (!(std::abs(degree - *common) < 1e-14) || !holds(plain, doubled, e, std::exp2(degree))) {
      return std::nullopt;
    }
  }
  return common;
}

}  // namespace

void find_symmetries(const PairFormula& entries, const KernelAccess::Evaluate& values,
                     KernelTraits& traits, KernelShape& shape) {
  const auto at = [&](const std::array<double, 3>& factors) {
    return probe(values, entries.outputs.size(), factors);
  };
  const std::vector<double> plain = at({1, 1, 1});
  for (int axis = 0; axis < 3; ++axis) {
    std::array<double, 3> mirror = {1, 1, 1};
    mirror[axis] = -1;
    find_parity(entries, plain, at(mirror), axis, traits.parity[axis], shape);
  }
  // A power of 2 scales a point without rounding, which a kernel's zeros would magnify.
  if (!traits.homogeneity) traits.homogeneity = find_homogeneity(entries, plain, at({2, 2, 2}));
  // Sources and targets share a basis only if the same mirrors tell each component's two apart.
  for (int c = 0; c < shape.sources && shape.is_reciprocal; ++c) {
    shape.is_reciprocal = (shape.source_parity[c] ^ shape.target_parity[c]) ==
                          (shape.source_parity[0] ^ shape.target_parity[0]);
  }
}

Reciprocity reciprocity_of(const Kernel& kernel, double shortest, double longest) {
  const KernelShape& shape = KernelAccess::shape(kernel);
  if (shape.sources != shape.targets) return Reciprocity::none;
  constexpr int count = 96;
  std::array<std::vector<double>, 3> r;
  for (int i = 0; i < count; ++i) {
    const double length = longest * std::pow(shortest / longest, static_cast<double>(i) / count);
    for (int axis = 0; axis < 3; ++axis) {
      const double x = length * (2 * std::fmod((i + 1) * steps[axis], 1.0) - 1);
      r[axis].insert(r[axis].end(), {x, -x});
    }
  }
  std::vector<double> values(std::size_t{2} * count * shape.entries());
  KernelAccess::evaluate(kernel, r[0].data(), r[1].data(), r[2].data(), r[0].size(), values.data());
  const auto holds = [&](bool conjugated) {
    for (int i = 0; i < count; ++i) {
      double size = 0;
      double gap = 0;
      for (int entry = 0; entry < shape.entries(); ++entry) {
        const int target = entry / shape.sources;
        const int source = entry % shape.sources;
        const double value = values[(entry * count + i) * std::size_t{2}];
        const double other =
            values[((source * shape.sources + target) * count + i) * std::size_t{2} + 1];
        size = std::max(size, std::abs(value));
        gap = std::max(
            gap, std::abs(value - (conjugated && (source + target) % 2 != 0 ? -other : other)));
      }
      if (gap > 1e-11 * size) return false;
    }
    return true;
  };
  return holds(false)                      ? Reciprocity::plain
         : shape.is_complex && holds(true) ? Reciprocity::conjugated
                                           : Reciprocity::none;
}

}  // namespace farfold::detail

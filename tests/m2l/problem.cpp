#include "m2l/problem.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <utility>

#include "support/charges.hpp"

namespace farfold::test {
namespace {

/// Cells draw their multipoles from a pool of this many, which keeps large problems quick.
constexpr std::size_t pool_size = 509;
constexpr int charges_per_cell = 8;

bool in_standard_list(const Cell& target, const Cell& source) {
  const auto apart = [&](int levels_up) {
    return std::abs((target.x >> levels_up) - (source.x >> levels_up)) > 1 ||
           std::abs((target.y >> levels_up) - (source.y >> levels_up)) > 1 ||
           std::abs((target.z >> levels_up) - (source.z >> levels_up)) > 1;
  };
  return target.level == source.level && !apart(1) && apart(0);
}

/// Each real component has charges of its own.
Values multipoles_for(const Operators& operators, std::size_t cells) {
  const std::size_t nodes = operators.nodes();
  Values planar = random_multipoles(operators.order(), cells * operators.multipole_size() / nodes);
  if (!operators.kernel().is_complex()) return planar;
  Values interleaved(planar.size());
  for (std::size_t i = 0; i < planar.size(); ++i) {
    interleaved[i] = planar[i - i % (2 * nodes) + i % 2 * nodes + i / 2 % nodes];
  }
  return interleaved;
}

}  // namespace

Values random_multipoles(int order, std::size_t cells, Signs signs, std::uint64_t seed) {
  Random random(seed);
  const auto charge = [&] { return signs == Signs::mixed ? uniform(random) : 2 + uniform(random); };
  const std::size_t nodes = std::size_t{1} * order * order * order;
  const std::size_t kinds = std::min(cells, pool_size);
  Values pool(kinds * nodes);
  for (std::size_t i = 0; i < kinds * charges_per_cell; ++i) {
    const Point place = uniform_point(random);
    add_charge(order, place, charge(), &pool[i % kinds * nodes]);
  }
  Values multipoles(cells * nodes);
  for (std::size_t cell = 0; cell < cells; ++cell) {
    const double size = charge();
    for (std::size_t node = 0; node < nodes; ++node) {
      multipoles[cell * nodes + node] =
          static_cast<float>(size * pool[cell % kinds * nodes + node]);
    }
  }
  return multipoles;
}

Values neutral_multipoles(int order, std::size_t cells) {
  const std::size_t nodes = std::size_t{1} * order * order * order;
  Random random(1);
  Values multipoles(cells * nodes);
  for (std::size_t cell = 0; cell < cells; ++cell) {
    const Point centre = uniform_point(random);
    const Point bond = uniform_point(random);
    for (const int atom : {-1, 0, 1}) {
      Point place{};
      for (int a = 0; a < 3; ++a) place[a] = 0.9 * centre[a] + 0.1 * atom * bond[a];
      add_charge(order, place, atom == 0 ? -2 : 1, &multipoles[cell * nodes]);
    }
  }
  for (double& value : multipoles) value = static_cast<float>(value);
  return multipoles;
}

Problem::Problem(Operators kernel_operators, const Cells& cells)
    : operators(std::move(kernel_operators)),
      sources(cells),
      targets(cells),
      lists(Interactions::from_cells(cells)),
      multipoles(multipoles_for(operators, cells.size())) {}

Problem::Problem(Operators kernel_operators, Cells source_cells, Cells target_cells)
    : operators(std::move(kernel_operators)),
      sources(std::move(source_cells)),
      targets(std::move(target_cells)),
      lists(Interactions::from_cells(sources, targets)),
      multipoles(multipoles_for(operators, sources.size())) {}

Values reference_locals(const Problem& problem) {
  Values locals(problem.local_count());
  M2L<double>(Device::cpu(), problem.operators, problem.lists, {.method = Method::reference})
      .apply(problem.multipoles, locals);
  return locals;
}

double direct_term(const Problem& problem, std::int64_t target, int node, std::int64_t source) {
  const Operators& operators = problem.operators;
  const Kernel& kernel = operators.kernel();
  const int order = operators.order();
  const std::vector<double> roots = chebyshev_nodes(order);
  const Cell& cell = problem.targets[target];
  const double width = std::ldexp(operators.root_width(), -static_cast<int>(cell.level));
  const Offset d = offset_between(cell, problem.sources[source]);
  const auto separation = [&](int target_root, double source_root, int offset) {
    return width * ((roots[target_root] - source_root) / 2 - offset);
  };
  const double* multipole = &problem.multipoles[source * operators.nodes()];
  double sum = 0;
  for (const double x : roots) {
    for (const double y : roots) {
      const double dx = separation(node / order / order, x, d.x);
      const double dy = separation(node / order % order, y, d.y);
      for (const double z : roots) {
        sum += kernel(dx, dy, separation(node % order, z, d.z)) * *multipole++;
      }
    }
  }
  return sum;
}

Sample::Sample(const Problem& problem, int count) : places_(count), exact_(count) {
  Random random(count);
  for (std::size_t& place : places_) place = random() % problem.local_count();
  const int nodes = problem.operators.nodes();
#pragma omp parallel for schedule(dynamic)
  for (int i = 0; i < count; ++i) {
    const auto target = static_cast<std::int64_t>(places_[i] / nodes);
    for (std::int64_t source = 0; source < std::ssize(problem.sources); ++source) {
      if (!in_standard_list(problem.targets[target], problem.sources[source])) continue;
      exact_[i] += direct_term(problem, target, static_cast<int>(places_[i] % nodes), source);
    }
  }
}

double Sample::error(const Values& locals) const {
  Values picked;
  for (const std::size_t place : places_) picked.push_back(locals.at(place));
  return relative_error(picked, exact_);
}

double relative_error(const Problem& problem, const Values& actual, const Values& expected,
                      const std::function<bool(std::int64_t)>& counts) {
  const int nodes = problem.operators.local_size();
  const auto picked = [&](const Values& locals) {
    Values values;
    for (std::int64_t target = 0; target < std::ssize(locals) / nodes; ++target) {
      const auto first = locals.begin() + target * nodes;
      if (counts(target)) values.insert(values.end(), first, first + nodes);
    }
    return values;
  };
  return relative_error(picked(actual), picked(expected));
}

double worst_level_error(const Problem& problem, const Values& actual, const Values& expected) {
  double worst = 0;
  for (int level = 0; level <= max_level; ++level) {
    const auto on_level = [&](std::int64_t target) {
      return problem.targets[target].level == level;
    };
    worst = std::max(worst, relative_error(problem, actual, expected, on_level));
  }
  return worst;
}

Values scaled(Values values, double factor) {
  for (double& value : values) value *= factor;
  return values;
}

}  // namespace farfold::test

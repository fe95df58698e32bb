// The reference judges every other method, so it is itself held to sums that share no code with it.

#include <gtest/gtest.h>

#include <cmath>
#include <numeric>

#include "m2l/problem.hpp"
#include "support/charges.hpp"
#include "support/kernels.hpp"

namespace farfold::test {
namespace {

Point position(const Cell& cell, const Point& place, double root_width) {
  const double width = std::ldexp(root_width, -static_cast<int>(cell.level));
  const auto along = [&](std::int64_t index, double inside) {
    return width * (static_cast<double>(index) + (1 + inside) / 2);
  };
  return {along(cell.x, place[0]), along(cell.y, place[1]), along(cell.z, place[2])};
}

/// The error of charge -> multipole -> M2L -> local -> point against the direct sum, with one
/// charge and one point in each cell.
double error_against_charges(const Kernel& kernel, int order) {
  Problem problem(Operators(kernel, 1.5, {.order = order}), random_tree(2, 3, 0.6));
  const std::size_t nodes = problem.operators.nodes();
  const std::size_t cells = problem.sources.size();
  Random random(1);
  std::vector<Point> from(cells);
  std::vector<Point> to(cells);
  Values charges(cells);
  Values weights(cells * nodes);
  problem.multipoles.assign(cells * nodes, 0);
  for (std::size_t cell = 0; cell < cells; ++cell) {
    const Point source = uniform_point(random);
    const Point target = uniform_point(random);
    charges[cell] = uniform(random);
    add_charge(order, source, charges[cell], &problem.multipoles[cell * nodes]);
    add_charge(order, target, 1, &weights[cell * nodes]);
    from[cell] = position(problem.sources[cell], source, 1.5);
    to[cell] = position(problem.sources[cell], target, 1.5);
  }

  const Values locals = reference_locals(problem);
  Values interpolated(cells);
  for (std::size_t i = 0; i < locals.size(); ++i) interpolated[i / nodes] += weights[i] * locals[i];

  Values direct(cells);
  const Pairs pairs = standard_pairs(problem.sources, problem.targets);
  EXPECT_GT(pairs.targets.size(), 1000U);
  for (std::size_t i = 0; i < pairs.targets.size(); ++i) {
    const Point& t = to[pairs.targets[i]];
    const Point& s = from[pairs.sources[i]];
    direct[pairs.targets[i]] +=
        charges[pairs.sources[i]] * kernel(t[0] - s[0], t[1] - s[1], t[2] - s[2]);
  }
  return relative_error(interpolated, direct);
}

TEST(Reference, ConvergesToTheDirectSumOverCharges) {
  for (const Kernel& kernel : {Kernel::laplace(), skewed_kernel(), dipole_kernel()}) {
    // The nearest singularity is 3 half widths from a cell's centre, so the interpolation error
    // falls by 3 + sqrt(8) = 5.8 an order.
    for (const int order : {2, 4, 6}) {
      EXPECT_LT(error_against_charges(kernel, order), 5 * std::pow(5.8, -order))
          << kernel.traits().name << " at order " << order;
    }
  }
}

TEST(Reference, SumsTheKernelOverTheNodesOfGivenPairs) {
  Problem problem(Operators(skewed_kernel(), 0.7, {.order = 3}), random_tree(3, 3, 0.6),
                  random_tree(4, 3, 0.6));
  const Pairs pairs = random_pairs(problem.sources, problem.targets, 0.5, 1);
  ASSERT_GT(pairs.targets.size(), 500U);
  problem.lists =
      Interactions::from_pairs(problem.sources, problem.targets, pairs.targets, pairs.sources);

  const int nodes = problem.operators.nodes();
  Values direct(problem.local_count());
  for (std::size_t i = 0; i < pairs.targets.size(); ++i) {
    for (int node = 0; node < nodes; ++node) {
      direct[pairs.targets[i] * nodes + node] +=
          direct_term(problem, pairs.targets[i], node, pairs.sources[i]);
    }
  }
  // Only rounding differs.
  EXPECT_LT(worst_level_error(problem, reference_locals(problem), direct), 1e-14);
}

}  // namespace
}  // namespace farfold::test

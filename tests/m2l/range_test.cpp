// Charges and kernels of extreme size, and multipoles that are not numbers.

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <span>

#include "m2l/variant.hpp"

namespace farfold::test {
namespace {

using Range = VariantTest;

constexpr int part_side = 5;
constexpr std::int64_t part_cells = part_side * part_side * part_side;

/// Two blocks of cells on one level, whose parents are no neighbours. They are close along the
/// Morton curve, so tiles of families hold some of each.
Problem two_parts(const Operators& operators) {
  return {operators, joined(block({4, 0, 0, 0}, part_side), block({4, 0, 0, 9}, part_side))};
}

void scale_part(Problem& problem, int part, double factor) {
  const std::size_t length = part_cells * problem.operators.nodes();
  for (double& value : std::span(problem.multipoles).subspan(part * length, length)) {
    value *= factor;
  }
}

double part_error(const Problem& problem, int part, const Values& actual, const Values& expected) {
  return relative_error(problem, actual, expected,
                        [&](std::int64_t target) { return target / part_cells == part; });
}

TEST_P(Range, ChargesOfOneSign) {
  Problem problem(laplace_operators(), joined(full_level(2), block({3, 0, 1, 2}, 6)));
  problem.multipoles = random_multipoles(4, problem.sources.size(), Signs::positive);
  expect_like_reference(problem);
}

TEST_P(Range, EachDistantPartIsAccurateOnItsOwnScale) {
  static const Operators finer(Kernel::laplace(), 1.5, {4, 1e-5});
  const double extreme = GetParam().precision == Precision::f32 ? 1e30 : 1e300;
  for (const Operators& operators : {laplace_operators(), finer}) {
    const Problem plain = two_parts(operators);
    const Values field = reference_locals(plain);
    Plan plan(GetParam(), plain);
    for (const auto sizes : {std::array{1e-30, 1e-30},
                             {1e30, 1e30},
                             {1e-30, 1e30},
                             {extreme, 1 / extreme},
                             {0, 1e-30}}) {
      Problem problem = plain;
      for (const int part : {0, 1}) scale_part(problem, part, sizes[part]);
      const Values locals = plan.far_field(problem);
      for (const int part : {0, 1}) {
        EXPECT_LT(part_error(problem, part, locals, scaled(field, sizes[part])),
                  GetParam().bound(operators))
            << "part " << part << " of " << sizes[0] << " and " << sizes[1];
      }
    }
  }
}

TEST_P(Range, NeighboursOfVeryDifferentSize) {
  Problem problem(laplace_operators(), block({3, 0, 0, 0}, 6));
  for (std::size_t i = 0; i < problem.multipoles.size(); ++i) {
    const auto cell = static_cast<int>(i / problem.operators.nodes());
    problem.multipoles[i] = std::ldexp(problem.multipoles[i], -8 * (cell % 6));
  }
  expect_like_reference(problem);
}

TEST_P(Range, OperatorsAndScalesBeyondTheRangeOfAFloat) {
  for (const double width : {1e-45, 1e45}) {
    Problem problem(Operators(Kernel::laplace(), width, {3, 1e-3}), full_level(2));
    const Values field = reference_locals(problem);
    const Values zeros(field.size());
    Plan plan(GetParam(), problem);
    const double bound = GetParam().bound(problem.operators);
    EXPECT_LT(relative_error(plan.apply(problem.multipoles, zeros, {.scale = width}),
                             scaled(field, width)),
              bound)
        << "a scale of " << width;
    const double charge = width < 1 ? 1e-25 : 1e25;
    EXPECT_LT(relative_error(plan.apply(scaled(problem.multipoles, charge), zeros),
                             scaled(field, charge)),
              bound)
        << "charges of " << charge;
  }
}

TEST_P(Range, NanAndInfShowInTheLocalsTheyFeed) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  const Problem clean = two_parts(laplace_operators());
  const int nodes = clean.operators.nodes();
  const Values field = reference_locals(clean);
  const Pairs pairs = standard_pairs(clean.sources, clean.targets);
  const double bound = GetParam().bound(clean.operators);
  Plan plan(GetParam(), clean);
  std::int64_t bad_source = 0;
  for (const double bad : {not_a_number, infinity, -infinity}) {
    bad_source += 37;
    Problem problem = clean;
    problem.multipoles[bad_source * nodes + bad_source % nodes] = bad;
    const Values locals = plan.far_field(problem);
    const auto finite_values = [&](std::int64_t target) {
      return std::ranges::count_if(std::span(locals).subspan(target * nodes, nodes),
                                   [](double value) { return std::isfinite(value); });
    };

    const Pairs fed = filtered(pairs, [&](auto, auto source) { return source == bad_source; });
    ASSERT_FALSE(fed.targets.empty());
    for (const std::int64_t target : fed.targets) ASSERT_EQ(finite_values(target), 0) << bad;
    // Folding mixes siblings, so it may spoil more cells. What looks like a number must be right.
    const auto plausible = [&](std::int64_t target) { return finite_values(target) > 0; };
    EXPECT_LT(relative_error(problem, locals, field, plausible), bound) << bad;
    EXPECT_LT(part_error(problem, 1, locals, field), bound) << bad;
  }
}

FARFOLD_FOR_EACH_VARIANT(Range);

}  // namespace
}  // namespace farfold::test

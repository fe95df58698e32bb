// Every method on every kind of kernel and list.

#include <gtest/gtest.h>

#include "m2l/variant.hpp"
#include "support/kernels.hpp"

namespace farfold::test {
namespace {

using Methods = VariantTest;

TEST_P(Methods, ServeAFullLevel) { expect_like_reference({laplace_operators(), full_level(3)}); }

TEST_P(Methods, ServeAKernelWithoutSymmetry) {
  static const Operators operators(skewed_kernel(), 1.5, {3, 1e-3});
  expect_like_reference({operators, small_tree()});
}

TEST_P(Methods, ServeOddKernels) {
  static const Operators along_one_axis(dipole_kernel(), 1.5, {4, 1e-3});
  static const Operators along_two_axes(shear_kernel(), 1.5, {3, 1e-4});
  expect_like_reference({along_one_axis, small_tree()});
  expect_like_reference({along_two_axes, small_tree()});
}

TEST_P(Methods, ServeAKernelThatIsNotHomogeneous) {
  static const Operators operators(Kernel::yukawa(3), 1.5, {4, 1e-4});
  expect_like_reference({operators, small_tree()});
}

TEST_P(Methods, ServeAKernelOfRankOne) {
  static const Operators operators(
      Kernel([](double, double, double) { return 1.0; },
             {"constant", 0, {Parity::even, Parity::even, Parity::even}}),
      1, {4, 1e-5});
  Problem problem(operators, small_tree());
  problem.multipoles = random_multipoles(4, problem.sources.size(), Signs::positive);
  expect_like_reference(problem);
}

TEST_P(Methods, ServeLevelsWhereTheKernelVanishes) {
  // At level 2 every value underflows, even in double.
  static const Operators operators(Kernel::gaussian(0.004), 1, {3, 1e-3});
  expect_like_reference({operators, joined(full_level(2), block({9, 3, 5, 7}, 5))});
}

TEST_P(Methods, ServeTheDeepestLevelsWithGapsBetween) {
  constexpr std::int64_t end = std::int64_t{1} << max_level;
  const Cells deep =
      joined(block({max_level, end - 5, 0, end / 2 - 3}, 5), block({33, 1, 2, 3}, 4));
  expect_like_reference({laplace_operators(), joined(deep, {{0, 0, 0, 0}, {40, 1, 1, 1}})});
}

TEST_P(Methods, ServeTwoSetsOfCells) {
  // Level 5 has only sources, and level 6 only targets.
  expect_like_reference({laplace_operators(), joined(small_tree(), block({5, 0, 0, 0}, 4)),
                         joined(random_tree(7, 4, 0.65), block({6, 0, 0, 0}, 4))});
}

TEST_P(Methods, ServeStandardListsGivenAsSlotsOrPairs) {
  Problem problem(laplace_operators(), small_tree());
  const Pairs pairs = standard_pairs(problem.sources, problem.targets);
  const auto table = rebased<std::int32_t>(slot_table(pairs, problem.targets.size()), 1);
  problem.lists = Interactions::from_slots(problem.sources, table, IndexBase::one);
  expect_like_reference(problem);
  problem.lists = Interactions::from_pairs(problem.sources, pairs.targets, pairs.sources);
  expect_like_reference(problem);
}

TEST_P(Methods, ServeSlotsWithNulls) {
  Problem problem(laplace_operators(), small_tree());
  // Level 2 keeps its standard lists, level 3 loses some of its pairs, and level 4 all of them.
  const Pairs pairs = filtered(standard_pairs(problem.sources, problem.targets),
                               [&](std::int64_t target, std::int64_t source) {
                                 const std::int64_t level = problem.targets[target].level;
                                 return level == 2 || (level == 3 && (target + source) % 3 != 0);
                               });
  problem.lists =
      Interactions::from_slots(problem.sources, slot_table(pairs, problem.targets.size()));
  expect_like_reference(problem, false);
}

TEST_P(Methods, ServePairsBeyondTheSlots) {
  static const Operators operators(dipole_kernel(), 1.5, {3, 1e-3});
  Problem problem(operators, block({4, 1, 2, 3}, 6), block({4, 2, 2, 2}, 5));
  const Pairs pairs = random_pairs(problem.sources, problem.targets, 0.1, 1);
  problem.lists =
      Interactions::from_pairs(problem.sources, problem.targets, pairs.targets, pairs.sources);
  expect_like_reference(problem, false);
}

TEST_P(Methods, ServeRandomSparseTrees) {
  static const Operators operators(dipole_kernel(), 0.3, {3, 1e-3});
  struct Shape {
    int depth;
    double fill;
  };
  std::uint64_t seed = 100;
  for (const auto [depth, fill] : {Shape{3, 0.9}, {4, 0.6}, {5, 0.45}, {6, 0.35}, {9, 0.25}}) {
    const Problem problem(operators, random_tree(++seed, depth, fill));
    ASSERT_GT(problem.lists.pair_count(), 0) << "seed " << seed;
    const Values locals = Plan(GetParam(), problem).far_field(problem);
    EXPECT_LT(relative_error(locals, reference_locals(problem)), GetParam().bound(operators))
        << "seed " << seed;
  }
}

TEST_P(Methods, GiveZerosWhereThereAreNoPairs) {
  for (const Cells& sources : {Cells{}, full_level(1), block({3, 6, 6, 6}, 2)}) {
    const Problem problem(laplace_operators(), sources, joined(full_level(1), {{3, 0, 0, 0}}));
    Plan plan(GetParam(), problem);
    EXPECT_TRUE(plan.levels().empty());
    EXPECT_EQ(plan.far_field(problem), Values(problem.local_count(), 0));
    const Values sevens(problem.local_count(), 7);
    EXPECT_EQ(plan.apply(problem.multipoles, sevens), sevens);
  }
}

TEST_P(Methods, AcceptNoTargets) {
  for (const Cells& sources : {Cells{}, full_level(2)}) {
    const Problem problem(laplace_operators(), sources, {});
    EXPECT_EQ(Plan(GetParam(), problem).far_field(problem), Values());
  }
}

FARFOLD_FOR_EACH_VARIANT(Methods);

}  // namespace
}  // namespace farfold::test

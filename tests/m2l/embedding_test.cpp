// What an existing code needs: scattered expansions, host arrays, empty cells and the transpose.

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

#include "m2l/variant.hpp"
#include "support/arrays.hpp"
#include "support/devices.hpp"
#include "support/errors.hpp"
#include "support/kernels.hpp"

namespace farfold::test {
namespace {

constexpr int order = 4;
constexpr int nodes = order * order * order;

double dot(const Values& a, const Values& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

/// Sets every expansion whose number is a multiple of `step`.
Values filled(Values values, std::size_t step, double value) {
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (i / nodes % step == 0) values[i] = value;
  }
  return values;
}

Values repeated(const Values& values, int times) {
  Values all;
  for (int i = 1; i <= times; ++i) std::ranges::copy(scaled(values, i), std::back_inserter(all));
  return all;
}

class Embedding : public VariantTest {
 protected:
  [[nodiscard]] double bound() const { return GetParam().bound(problem.operators); }

  [[nodiscard]] static Variant with_host_arrays(bool host_arrays) {
    Variant variant = GetParam();
    variant.options.host_arrays = host_arrays;
    return variant;
  }

  /// The plan's transpose is its adjoint, and close to the transposed dense operators.
  static void expect_adjoint(const Problem& given) {
    const Variant& variant = GetParam();
    Plan plan(variant, given);
    const Values y = random_multipoles(order, given.targets.size(), Signs::mixed, 3);
    const Values garbage(given.multipoles.size(), not_a_number);
    const Values forward = plan.far_field(given);
    const Values back = plan.apply(y, garbage, {.overwrite = true}, {.transposed = true});
    const bool exact = !variant.compresses() || !variant.options.reduced_precision;
    EXPECT_NEAR(dot(forward, y), dot(given.multipoles, back),
                (exact ? variant.rounding() : given.operators.tolerance() / 10) *
                    std::sqrt(dot(forward, forward) * dot(y, y)));
    const Values dense = Plan({false, Precision::f64, {Method::reference}}, given)
                             .apply(y, garbage, {.overwrite = true}, {.transposed = true});
    // The compression weighs the sources' nodes as charges load them, and the corners little.
    EXPECT_LT(relative_error(back, dense), 3 * variant.bound(given.operators));
  }

  Problem problem{laplace_operators(), random_tree(2, 3, 0.6)};
};

TEST_P(Embedding, ScatteredExpansionsGiveTheSameBits) {
  const Values multipoles = repeated(problem.multipoles, 2);
  const Values locals(2 * problem.local_count(), 1);
  Plan plan(GetParam(), problem);
  const Values packed = plan.apply(multipoles, locals, {.scale = 2});
  const Values scattered = plan.apply(multipoles, locals, {.scale = 2}, {.scattered = true});
  if (GetParam().compresses()) {
    EXPECT_EQ(scattered, packed);
  } else {
    EXPECT_LT(relative_error(scattered, packed), GetParam().rounding());
  }
}

TEST_P(Embedding, NullSourcesAreZeroAndNullTargetsAreSkipped) {
  constexpr double untouched = 7;
  const Values multipoles = filled(problem.multipoles, 3, not_a_number);
  problem.multipoles = filled(problem.multipoles, 3, 0);
  const Values expected = filled(reference_locals(problem), 5, 0);
  for (const bool host_arrays : {false, true}) {
    const Values locals =
        Plan(with_host_arrays(host_arrays), problem)
            .apply(multipoles, Values(expected.size(), untouched), {.overwrite = true},
                   {.scattered = true, .null_inputs = 3, .null_outputs = 5});
    EXPECT_EQ(locals, filled(locals, 5, untouched));
    EXPECT_LT(relative_error(filled(locals, 5, 0), expected), bound());
  }
}

TEST_P(Embedding, HostArraysTakeSeveralRightHandSides) {
  constexpr int nrhs = 3;
  const Values field = repeated(reference_locals(problem), nrhs);
  const Values locals = Plan(with_host_arrays(true), problem)
                            .apply(repeated(problem.multipoles, nrhs), field, {.scale = 2});
  EXPECT_LT(relative_error(locals, scaled(field, 3)), bound());
}

TEST_P(Embedding, ListsWithoutTheEmptyCellsStillFold) {
  const Pairs pairs =
      filtered(standard_pairs(problem.sources, problem.targets),
               [](auto target, auto source) { return target % 5 != 0 && source % 3 != 0; });
  problem.lists = Interactions::from_pairs(problem.sources, pairs.targets, pairs.sources);
  const Values expected = reference_locals(problem);
  // A source that no list holds is not read.
  problem.multipoles = filled(problem.multipoles, 3, not_a_number);
  Plan plan(GetParam(), problem);
  const Values locals = plan.far_field(problem);
  EXPECT_LT(relative_error(locals, expected), bound());
  EXPECT_EQ(locals, filled(locals, 5, 0));
  for (const LevelReport& level : plan.levels()) {
    EXPECT_THAT(level.why_not_folded, testing::Not(testing::HasSubstr("standard")));
  }
  problem.multipoles = filled(problem.multipoles, 3, 1);
  expect_adjoint(problem);
}

TEST_P(Embedding, TheTransposeIsTheAdjointOfAnOddKernel) {
  expect_adjoint({Operators(dipole_kernel(), 1.5, {order, 1e-3}), random_tree(2, 3, 0.6),
                  random_tree(5, 3, 0.7)});
}

TEST_P(Embedding, TheTransposeIsTheAdjointWithoutAnySymmetry) {
  if (GetParam().options.method == Method::folded) GTEST_SKIP() << "nothing folds here";
  static const Operators operators(skewed_kernel(), 1.5, {order, 1e-3});
  Problem skewed(operators, block({3, 0, 1, 2}, 5), block({3, 2, 1, 0}, 6));
  const Pairs pairs = random_pairs(skewed.sources, skewed.targets, 0.5, 1);
  skewed.lists =
      Interactions::from_pairs(skewed.sources, skewed.targets, pairs.targets, pairs.sources);
  expect_adjoint(skewed);
}

TEST_P(Embedding, TheTransposeFollowsNewListsAndTakesEveryKindOfArray) {
  const Problem other(laplace_operators(), full_level(2));
  const Values expected = reference_locals(other);  // 1/r is its own transpose
  for (const bool host_arrays : {false, true}) {
    Plan plan(with_host_arrays(host_arrays), problem);
    plan.apply(problem.multipoles, problem.multipoles, {}, {.transposed = true});
    plan.set_interactions(other.lists);
    const Values back = plan.apply(other.multipoles, Values(expected.size()), {},
                                   {.transposed = true, .scattered = true});
    EXPECT_LT(relative_error(back, expected), 3 * bound());
  }
}

FARFOLD_FOR_EACH_VARIANT(Embedding);

class Tables : public DeviceTest {
 protected:
  Problem problem{laplace_operators(), full_level(2)};
};

TEST_P(Tables, MustHoldAPointerACell) {
  M2L<double> m2l(device(), problem.operators, problem.lists);
  const auto multipoles = copy_to(device(), std::vector<const double*>(63));
  auto locals = copy_to(device(), std::vector<double*>(64));
  EXPECT_THAT([&] { m2l.apply(multipoles, locals); },
              fails_with(ErrorCode::invalid_argument, "multipoles has 63", "a pointer for each"));
  EXPECT_THAT([&] { m2l.apply_transposed(multipoles, locals); },
              fails_with(ErrorCode::invalid_argument, "at_targets has 63"));
}

FARFOLD_ON_EACH_DEVICE(Tables);

TEST(HostArrays, AreTheOnlyKindThatSuchAPlanTakesOn_cuda) {
  FARFOLD_NEED_GPU();
  const Problem problem(laplace_operators(), full_level(2));
  M2L<double> m2l(Device::cuda(), problem.operators, problem.lists, {.host_arrays = true});
  auto locals = copy_to(Device::cuda(), problem.multipoles);
  EXPECT_THAT([&] { m2l.apply(problem.multipoles, locals); },
              fails_with(ErrorCode::wrong_memory, "locals", "host memory is due"));
}

TEST(HostArrays, GoRoundTheRingOfChunksOn_cuda) {
  FARFOLD_NEED_GPU();
  const Problem problem(laplace_operators(), full_level(5));  // 17 MB a right-hand side
  const Values multipoles = repeated(problem.multipoles, 3);
  const Values zeros(multipoles.size());
  const Values resident = Plan({true, Precision::f64, {}}, problem).apply(multipoles, zeros);
  for (const bool scattered : {false, true}) {
    EXPECT_EQ(Plan({true, Precision::f64, {.host_arrays = true}}, problem)
                  .apply(multipoles, zeros, {}, {.scattered = scattered}),
              resident);
  }
}

}  // namespace
}  // namespace farfold::test

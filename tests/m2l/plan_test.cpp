// What a plan chooses, how much memory it takes, and the arrays and threads that it works with.

#include <gmock/gmock.h>
#include <omp.h>

#include <Eigen/Core>
#include <algorithm>
#include <span>

#include "m2l/variant.hpp"
#include "support/arrays.hpp"
#include "support/devices.hpp"
#include "support/errors.hpp"
#include "support/kernels.hpp"

namespace farfold::test {
namespace {

using testing::HasSubstr;

class Plans : public DeviceTest {
 protected:
  static Variant variant(Precision precision = Precision::f64, Method method = Method::automatic) {
    return {device().is_cuda(), precision, {.method = method}};
  }
};

TEST_P(Plans, FoldLevelByLevelAndSayWhyNot) {
  Problem problem(laplace_operators(), joined(full_level(2), block({3, 0, 0, 0}, 6)));
  const Pairs pairs =
      filtered(standard_pairs(problem.sources, problem.targets),
               [](auto target, auto source) { return target != 100 || source % 2 == 0; });
  problem.lists = Interactions::from_pairs(problem.sources, pairs.targets, pairs.sources);
  const Plan mixed(variant(), problem);
  ASSERT_EQ(mixed.levels().size(), 2U);
  EXPECT_EQ(mixed.levels()[0].method, Method::folded);
  EXPECT_EQ(mixed.levels()[1].method, Method::gemm);
  EXPECT_THAT(mixed.levels()[1].why_not_folded, HasSubstr("not the standard"));

  const Plan skewed(variant(), {Operators(skewed_kernel(), 1, {2, 1e-2}), full_level(2)});
  EXPECT_EQ(skewed.levels()[0].method, Method::gemm);
  EXPECT_THAT(skewed.levels()[0].why_not_folded, HasSubstr("no known parity along x"));
}

TEST_P(Plans, NeedNoMoreScratchThanTheMultipolesOfAFullLevel) {
  const auto lists = Interactions::from_cells(full_level(6), {.device = device()});
  for (const OperatorOptions options : {OperatorOptions{4, 1e-3}, {6, 1e-4}, {7, 2e-6}}) {
    Problem problem(Operators(Kernel::laplace(), 1, options), {});
    problem.lists = lists;
    for (const Variant& choice : compressed_variants(device(), problem.operators)) {
      const std::size_t value_bytes = choice.precision == Precision::f32 ? 4 : 8;
      EXPECT_LE(Plan(choice, problem).scratch_bytes(),
                value_bytes * lists.source_count() * problem.operators.nodes())
          << choice << " at order " << options.order;
    }
  }
}

TEST_P(Plans, KeepTheRankThatTheirFirstPairsCalledFor) {
  const Operators operators(Kernel::laplace(), 1, {4, 1e-3});
  const auto small = Interactions::from_cells(full_level(2));
  const auto large = Interactions::from_cells(full_level(5));
  M2L<float> from_small(device(), operators, small);
  M2L<float> from_large(device(), operators, Interactions::from_cells(full_level(1)));
  from_large.set_interactions(large);
  from_small.set_interactions(large);
  EXPECT_EQ(from_large.levels()[0].rank, 32);
  EXPECT_GT(from_small.levels()[0].rank, 32);
}

TEST_P(Plans, TakePointersSpansAndEigenMaps) {
  const Problem problem(laplace_operators(), full_level(2));
  M2L<double> m2l(device(), problem.operators, problem.lists);
  const auto in = copy_to(device(), problem.multipoles);
  const auto result_of = [&](const auto& call) {
    auto out = copy_to(device(), Values(in.size()));
    call(out.data());
    return out.to_host();
  };
  const Values expected =
      result_of([&](double* out) { m2l.apply({in.data(), in.size()}, {out, in.size()}); });
  EXPECT_LT(relative_error(expected, reference_locals(problem)), problem.operators.tolerance());

  const auto with_spans = [&](double* out) {
    m2l.apply(std::span(in.data(), in.size()), std::span(out, in.size()));
  };
  EXPECT_TRUE(result_of(with_spans) == expected);
  const auto with_maps = [&](double* out) {
    m2l.apply(Eigen::Map<const Eigen::MatrixXd>(in.data(), 64, 64),
              Eigen::Map<Eigen::VectorXd>(out, 64 * 64));
  };
  EXPECT_TRUE(result_of(with_maps) == expected);
}

TEST_P(Plans, TakeManyRightHandSides) {
  constexpr int nrhs = 200;
  const Problem problem(laplace_operators(), full_level(2));
  const Values field = reference_locals(problem);
  Values multipoles;
  for (int rhs = 0; rhs < nrhs; ++rhs) {
    const Values column = scaled(problem.multipoles, rhs);
    multipoles.insert(multipoles.end(), column.begin(), column.end());
  }
  const Values locals = Plan(variant(), problem).apply(multipoles, Values(multipoles.size()));
  for (int rhs = 0; rhs < nrhs; ++rhs) {
    const auto first = locals.begin() + rhs * std::ssize(field);
    ASSERT_LT(relative_error({first, first + std::ssize(field)}, scaled(field, rhs)), 1e-3) << rhs;
  }
}

TEST_P(Plans, TakeRightHandSidesMoreThanTwoBillionValuesApart) {
  constexpr std::int64_t stride = (std::int64_t{1} << 31) + 8;
  const Problem problem(laplace_operators(), full_level(2));
  const std::int64_t length = std::ssize(problem.multipoles);
  // The locals lie in the gaps of the multipoles. Only their pages are ever touched.
  detail::Buffer<float> memory;
  try {
    memory = {device(), static_cast<std::size_t>(stride + 2 * length), "a test"};
  } catch (const Error& error) {
    GTEST_SKIP() << error.what();
  }
  for (const int rhs : {0, 1}) {
    const auto column = converted<float>(scaled(problem.multipoles, rhs + 1));
    detail::copy_bytes(device(), memory.data() + rhs * stride, column.data(), 4 * length);
  }
  M2L<float>(device(), problem.operators, problem.lists)
      .apply({memory.data(), stride + length, stride},
             {memory.data() + length, stride + length, stride}, {}, {.overwrite = true});
  detail::synchronize(device());
  for (const int rhs : {0, 1}) {
    const std::span<const float> column(memory.data() + rhs * stride + length, length);
    EXPECT_LT(relative_error(converted<double>(copy_from(device(), column)),
                             scaled(reference_locals(problem), rhs + 1)),
              1e-3);
  }
}

FARFOLD_ON_EACH_DEVICE(Plans);

TEST(CpuPlans, GiveTheSameBitsWithAnyNumberOfThreads) {
  const Problem problem(laplace_operators(), small_tree());
  const int usual = omp_get_max_threads();
  for (const Variant& variant : all_variants()) {
    if (variant.cuda) continue;
    omp_set_num_threads(2);
    Plan plan(variant, problem);
    const Values expected = plan.far_field(problem);
    // The plan was made for fewer threads, and for more.
    for (const int threads : {1, 5}) {
      omp_set_num_threads(threads);
      EXPECT_TRUE(plan.far_field(problem) == expected) << variant << ", " << threads << " threads";
    }
  }
  omp_set_num_threads(usual);
}

}  // namespace
}  // namespace farfold::test

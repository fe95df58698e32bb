// The first product measures its error and refines the plan.

#include <gmock/gmock.h>
#include <omp.h>

#include <algorithm>
#include <cmath>
#include <memory>
#include <new>
#include <numeric>

#include "m2l/variant.hpp"
#include "support/devices.hpp"
#include "support/errors.hpp"
#include "support/kernels.hpp"

namespace farfold::test {
namespace {

using testing::HasSubstr;

constexpr double tolerance = 1e-3;
constexpr M2LApplyOptions unchecked{.overwrite = true, .check = false};

/// The first guess misses it.
Problem neutral(const Cells& cells = block({3, 1, 1, 1}, 5)) {
  Problem problem(Operators(Kernel::laplace(), 1, {5, tolerance}), cells);
  problem.multipoles = neutral_multipoles(5, cells.size());
  return problem;
}

/// No rank resolves it.
Problem far_tail() {
  return {Operators(Kernel::gaussian(0.06), 1, {4, tolerance}), {{2, 0, 0, 0}, {2, 3, 2, 0}}};
}

Values product(Plan& plan, const Values& inputs, M2LApplyOptions options, Call call = {}) {
  return plan.apply(inputs, Values(inputs.size()), options, call);
}

int rank_of(const Plan& plan) { return plan.levels().back().rank; }

class Check : public DeviceTest {
 protected:
  static Variant variant(M2LOptions options = {}, Precision precision = Precision::f64) {
    return {device().is_cuda(), precision, options};
  }
  static Plan dense(const Problem& problem) {
    return {{false, Precision::f64, {.method = Method::reference}}, problem};
  }
};
FARFOLD_ON_EACH_DEVICE(Check);

TEST_P(Check, RefinesAndAddsOnce) {
  const Problem problem = neutral();
  const Values exact = reference_locals(problem);
  for (const Variant& choice : compressed_variants(device(), problem.operators)) {
    SCOPED_TRACE(choice);
    Plan plan(choice, problem);
    const int guess = rank_of(plan);
    EXPECT_GT(relative_error(product(plan, problem.multipoles, unchecked), exact), tolerance);
    EXPECT_EQ(rank_of(plan), guess);
    const Values sum = plan.apply(problem.multipoles, exact, {.scale = -2});
    EXPECT_LT(relative_error(sum, scaled(exact, -1)), 2 * tolerance);
    EXPECT_GT(rank_of(plan), guess);
    EXPECT_EQ(plan.apply(problem.multipoles, exact, {.scale = -2}), sum);
  }
}

TEST_P(Check, LeavesOrdinaryInputAndLaterProductsAlone) {
  const Problem problem = neutral();
  Plan plan(variant(), problem);
  const Values guess = product(plan, problem.multipoles, unchecked);
  product(plan, random_multipoles(5, problem.sources.size()), {});
  EXPECT_EQ(plan.far_field(problem), guess);

  plan.set_interactions(problem.lists);
  const Values refined = plan.far_field(problem);
  EXPECT_LT(relative_error(refined, reference_locals(problem)), tolerance);
  plan.set_interactions(problem.lists);
  EXPECT_EQ(product(plan, problem.multipoles, unchecked), refined);
}

TEST_P(Check, JudgesEachRightHandSideInEveryKindOfArray) {
  const Problem problem = neutral();
  const auto size = std::ssize(problem.multipoles);
  Values inputs = scaled(random_multipoles(5, problem.sources.size()), 1e6);
  inputs.insert(inputs.end(), problem.multipoles.begin(), problem.multipoles.end());
  const auto second = [&](const Values& both) { return Values(both.end() - size, both.end()); };
  Plan reference = dense(problem);
  for (const Call& call : {Call{.scattered = true, .null_inputs = 5, .null_outputs = 3},
                           Call{.input_stride = size + 3, .output_stride = size + 3}}) {
    if (!call.scattered) inputs.insert(inputs.begin() + size, 3, not_a_number);
    const Values exact = second(product(reference, inputs, {}, call));
    for (const bool overwrite : {false, true}) {
      for (const bool host_arrays : {false, true}) {
        Plan plan(variant({.host_arrays = host_arrays}), problem);
        const Values found = second(product(plan, inputs, {.overwrite = overwrite}, call));
        EXPECT_LT(relative_error(found, exact), tolerance);
      }
    }
  }
}

TEST_P(Check, FindsOneHostileCornerOfALargeTree) {
  Problem problem(Operators(Kernel::laplace(), 1, {5, tolerance}), block({5, 0, 0, 0}, 14));
  const Values hostile = neutral_multipoles(5, problem.sources.size());
  for (std::size_t i = 0; i < hostile.size(); ++i) {
    const Cell& cell = problem.sources[i / 125];
    if (std::max({cell.x, cell.y, cell.z}) == 0) problem.multipoles[i] = 1e9 * hostile[i];
  }
  const Values exact = reference_locals(problem);
  Plan plan(variant(), problem);
  EXPECT_GT(relative_error(product(plan, problem.multipoles, unchecked), exact), tolerance);
  EXPECT_LT(relative_error(plan.far_field(problem), exact), tolerance);
}

TEST_P(Check, KeepsTheTransposeExactAfterEitherRefines) {
  const Problem problem = neutral();
  const Values y = random_multipoles(5, problem.sources.size());
  for (const bool transposed : {false, true}) {
    Plan plan(variant({.reduced_precision = false}), problem);
    const int guess = rank_of(plan);
    product(plan, y, {}, {.transposed = !transposed});
    product(plan, problem.multipoles, {}, {.transposed = transposed});
    EXPECT_GT(rank_of(plan), guess);
    const Values ax = product(plan, problem.multipoles, {});
    const Values ay = product(plan, y, {}, {.transposed = true});
    EXPECT_NEAR(std::inner_product(ax.begin(), ax.end(), y.begin(), 0.0) /
                    std::inner_product(ay.begin(), ay.end(), problem.multipoles.begin(), 0.0),
                1, 1e-9);
  }
}

/// A sketch in the wrong layout would end in a dense method, or in an error.
TEST_P(Check, ServesEachKindOfKernelBothWaysWithModes) {
  const Cells cells = block({3, 1, 1, 1}, 4);
  for (const Kernel& kernel : {skewed_kernel(), Kernel::helmholtz(3), Kernel::stresslet()}) {
    const Problem problem(Operators(kernel, 1, {3, 3e-2}), cells);
    Plan plan(variant(), problem);
    Plan reference = dense(problem);
    for (const bool transposed : {false, true}) {
      Values in(problem.multipoles.size());
      Values out(problem.local_count());
      if (transposed) std::swap(in, out);
      in = neutral_multipoles(3, in.size() / 27);
      EXPECT_LT(relative_error(plan.apply(in, out, {}, {.transposed = transposed}),
                               reference.apply(in, out, {}, {.transposed = transposed})),
                3e-2);
    }
    EXPECT_NE(plan.levels()[0].method, Method::gemv_batched);
  }
}

TEST_P(Check, ZerosAndNanNeitherRefineNorUseItUp) {
  const Problem problem = neutral();
  Plan plan(variant(), problem);
  const int guess = rank_of(plan);
  product(plan, Values(problem.multipoles.size()), {});
  product(plan, problem.multipoles, {.scale = 0});
  Values spoilt = problem.multipoles;
  spoilt[7] = not_a_number;
  EXPECT_THAT(product(plan, spoilt, {}), testing::Contains(testing::IsNan()));
  EXPECT_EQ(rank_of(plan), guess);
  EXPECT_LT(relative_error(plan.far_field(problem), reference_locals(problem)), tolerance);
}

TEST_P(Check, HoldsAtEitherEndOfADoublesRange) {
  const Problem problem = neutral();
  for (const double size : {0x1p-900, 0x1p900}) {
    Plan plan(variant(), problem);
    const Values found = product(plan, scaled(problem.multipoles, size), {});
    EXPECT_LT(relative_error(scaled(found, 1 / size), reference_locals(problem)), tolerance);
  }
}

TEST_P(Check, NamesAnOverflow) {
  const Problem problem(laplace_operators(), full_level(2));
  Plan plan(variant({}, Precision::f32), problem);
  EXPECT_THAT([&] { product(plan, problem.multipoles, {.scale = 1e40}); },
              fails_with(ErrorCode::not_finite, "overflows"));
  EXPECT_NE(plan.levels()[0].method, Method::reference);
}

TEST_P(Check, EndsInADenseMethodForAFarTail) {
  const Problem problem = far_tail();
  for (const Precision precision : {Precision::f32, Precision::f64}) {
    Plan plan(variant({}, precision), problem);
    const Values found =
        product(plan, problem.multipoles, {.scale = 1e30}, {.may_turn_dense = true});
    EXPECT_LT(relative_error(found, scaled(reference_locals(problem), 1e30)), tolerance);
    EXPECT_THAT(plan.levels()[0].why_not_folded, HasSubstr("no rank"));
  }
}

/// Has no room for the dense operators of order 4.
class SmallAllocator final : public Allocator {
  void* allocate(std::size_t bytes) override {
    if (bytes >= sizeof(double) * offset_count * 64 * 64) throw std::bad_alloc();
    return ::operator new(bytes, std::align_val_t{256});
  }
  void deallocate(void* pointer, std::size_t /*bytes*/) noexcept override {
    ::operator delete(pointer, std::align_val_t{256});
  }
};

TEST(CpuCheck, NamesTheErrorReachedWhereNothingFinerFits) {
  const Problem problem = far_tail();
  M2L<double> plan(Device::cpu(std::make_shared<SmallAllocator>()), problem.operators,
                   problem.lists);
  const int guess = plan.levels()[0].rank;
  Values locals(problem.local_count(), 7);
  EXPECT_THAT([&] { plan.apply(problem.multipoles, locals); },
              fails_with(ErrorCode::unreachable_tolerance, "reached an error of"));
  EXPECT_THAT(locals, testing::Each(7));
  EXPECT_EQ(plan.levels()[0].rank, guess);
}

TEST(CpuCheck, RefinesAlikeWithAnyNumberOfThreads) {
  const int threads = omp_get_max_threads();
  const auto refined = [](int count) {
    omp_set_num_threads(count);
    const Problem problem = neutral();
    return Plan({false, Precision::f32, {}}, problem).far_field(problem);
  };
  EXPECT_EQ(refined(1), refined(3));
  omp_set_num_threads(threads);
}

}  // namespace
}  // namespace farfold::test

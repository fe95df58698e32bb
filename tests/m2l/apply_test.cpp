// What `apply` promises about its arrays and options, and a plan about its life.

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <memory>
#include <utility>

#include "m2l/variant.hpp"
#include "support/allocators.hpp"
#include "support/errors.hpp"

namespace farfold::test {
namespace {

class Apply : public VariantTest {
 protected:
  [[nodiscard]] double bound() const { return GetParam().bound(problem.operators); }

  [[nodiscard]] static Device with(const std::shared_ptr<CountingAllocator>& allocator) {
    return GetParam().cuda ? Device::cuda(0, allocator) : Device::cpu(allocator);
  }

  Problem problem{laplace_operators(), random_tree(2, 3, 0.6)};
};

TEST_P(Apply, AddsTheScaledFarFieldToTheLocals) {
  const Values field = reference_locals(problem);
  Values locals = random_multipoles(4, problem.targets.size(), Signs::mixed, 2);
  Values added = Plan(GetParam(), problem).apply(problem.multipoles, locals, {.scale = -2.5});
  std::ranges::transform(added, locals, added.begin(), std::minus{});
  EXPECT_LT(relative_error(added, scaled(field, -2.5)), bound());
}

TEST_P(Apply, OverwritesWithTheScaledFarField) {
  Plan plan(GetParam(), problem);
  const Values field = reference_locals(problem);
  const Values garbage(field.size(), not_a_number);
  for (const double scale : {0.3, 0.0}) {
    const Values locals = plan.apply(problem.multipoles, garbage, {scale, true});
    EXPECT_LT(relative_error(locals, scaled(field, scale)), bound()) << scale;
  }
}

TEST_P(Apply, TreatsEachRightHandSideAsIfItWereAlone) {
  constexpr int nrhs = 3;
  constexpr double filler = 7;
  Plan plan(GetParam(), problem);
  const auto length = static_cast<std::int64_t>(problem.local_count());
  // Odd gaps leave the later right-hand sides with no more alignment than their type's.
  for (const auto& [input_gap, output_gap] : {std::pair{0, 0}, {5, 3}}) {
    Values multipoles;
    Values expected;
    for (int rhs = 0; rhs < nrhs; ++rhs) {
      problem.multipoles = random_multipoles(4, problem.sources.size(), Signs::mixed, rhs);
      const Values alone = plan.far_field(problem);
      multipoles.insert(multipoles.end(), problem.multipoles.begin(), problem.multipoles.end());
      multipoles.insert(multipoles.end(), input_gap, not_a_number);
      expected.insert(expected.end(), alone.begin(), alone.end());
      if (rhs + 1 < nrhs) expected.insert(expected.end(), output_gap, filler);
    }
    const Call strides = input_gap == 0 ? Call{} : Call{length + input_gap, length + output_gap};
    const Values locals =
        plan.apply(multipoles, Values(expected.size(), filler), {.overwrite = true}, strides);
    EXPECT_LT(relative_error(locals, expected), GetParam().rounding());
    EXPECT_EQ(std::ranges::count(locals, filler), (nrhs - 1) * output_gap);
  }
}

TEST_P(Apply, RepeatsBitForBit) {
  const Problem larger(laplace_operators(), small_tree());
  Plan plan(GetParam(), larger);
  const Values first = plan.far_field(larger);
  // Nothing of an earlier input may linger in the scratch memory.
  plan.apply(Values(first.size(), not_a_number), first);
  EXPECT_TRUE(plan.far_field(larger) == first);
  EXPECT_TRUE(Plan(GetParam(), larger).far_field(larger) == first);
}

TEST_P(Apply, TakesOtherInteractions) {
  Plan plan(GetParam(), problem);
  const Problem larger(laplace_operators(), small_tree(), block({4, 2, 3, 4}, 6));
  for (const Problem& next : {larger, problem}) {
    plan.set_interactions(next.lists);
    EXPECT_LT(worst_level_error(next, plan.far_field(next), reference_locals(next)), bound());
  }
}

TEST_P(Apply, AllocatesNothingAndThePlanLeaksNothing) {
  const auto allocator = std::make_shared<CountingAllocator>(GetParam().device());
  {
    Plan plan(GetParam(), problem, with(allocator));
    plan.far_field(problem);  // the first product checks itself, which allocates
    const std::int64_t calls = allocator->calls;
    const std::size_t bytes = allocator->live_bytes;
    EXPECT_GT(bytes, 0U);
    EXPECT_GE(bytes, plan.scratch_bytes());
    plan.far_field(problem);
    EXPECT_EQ(allocator->calls, calls);
    for (int cycle = 0; cycle < 3; ++cycle) plan.set_interactions(problem.lists);
    plan.far_field(problem);
    EXPECT_EQ(allocator->live_bytes, bytes);
  }
  EXPECT_EQ(allocator->live_bytes, 0U);
}

TEST_P(Apply, SurvivesTheFailureOfAnyAllocation) {
  static const Operators operators(Kernel::laplace(), 1, {2, 1e-2});
  const Problem first(operators, full_level(2));
  const Problem second(operators, block({3, 1, 1, 1}, 5));
  const auto allocator = std::make_shared<CountingAllocator>(GetParam().device());
  const auto fail_each_call = [&](std::int64_t calls, const std::function<void()>& action) {
    const std::size_t bytes = allocator->live_bytes;
    for (std::int64_t call = 0; call < calls; ++call) {
      allocator->failing_call = allocator->calls + call;
      EXPECT_THAT(action, fails_with(ErrorCode::out_of_memory, "bytes")) << "call " << call;
      EXPECT_EQ(allocator->live_bytes, bytes);
    }
  };
  const auto count_calls = [&](const std::function<void()>& action) {
    const std::int64_t before = allocator->calls;
    action();
    return allocator->calls - before;
  };

  const auto make = [&] { Plan(GetParam(), first, with(allocator)); };
  fail_each_call(count_calls(make), make);

  Plan plan(GetParam(), second, with(allocator));
  const auto change = [&] { plan.set_interactions(second.lists); };
  const std::int64_t calls = count_calls(change);
  plan.set_interactions(first.lists);
  fail_each_call(calls, change);
  EXPECT_LT(relative_error(plan.far_field(first), reference_locals(first)),
            GetParam().bound(operators));
}

TEST_P(Apply, ReportsEachLevelWithPairs) {
  const Problem levels(laplace_operators(),
                       joined(full_level(1), joined(full_level(2), full_level(3))));
  const Plan plan(GetParam(), levels);
  const Method asked = GetParam().options.method;
  ASSERT_EQ(plan.levels().size(), 2U);
  for (const int level : {2, 3}) {
    const LevelReport& report = plan.levels()[level - 2];
    EXPECT_EQ(report.level, level);
    EXPECT_EQ(report.cells, 1 << 3 * level);
    EXPECT_EQ(report.pairs, level == 2 ? 3096 : 53352);
    EXPECT_EQ(report.method, asked == Method::automatic ? Method::folded : asked);
    EXPECT_EQ(report.why_not_folded.empty(), report.method == Method::folded);
    EXPECT_EQ(report.order, 4);
    if (GetParam().compresses()) {
      EXPECT_GE(report.rank, levels.operators.compressed(level).rank);
      // So small a plan aims at half the tolerance, and fills tiles of up to 32 modes.
      const Operators careful(levels.operators.kernel(), levels.operators.root_width(),
                              {levels.operators.order(), levels.operators.tolerance() / 2});
      EXPECT_GE(report.rank, careful.compressed(level).rank);
      EXPECT_LT(report.rank, careful.compressed(level).rank + 32);
    } else {
      EXPECT_EQ(report.rank, 64);
    }
    EXPECT_LE(report.full_precision_rank, report.rank);
    if (!GetParam().options.reduced_precision || !GetParam().compresses()) {
      EXPECT_EQ(report.full_precision_rank, report.rank);
    }
  }
}

FARFOLD_FOR_EACH_VARIANT(Apply);

}  // namespace
}  // namespace farfold::test

// The compressed methods over orders, tolerances, kernels and ranks, with reduced precision on and
// off.

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <string>
#include <tuple>

#include "m2l/variant.hpp"
#include "support/devices.hpp"
#include "support/kernels.hpp"

namespace farfold::test {
namespace {

/// Runs for each device and each value of a number.
class Sweep : public testing::TestWithParam<std::tuple<std::string, int>> {
 protected:
  void SetUp() override {
    if (on_cuda()) FARFOLD_NEED_GPU();
  }

  static bool on_cuda() { return std::get<0>(GetParam()) == "cuda"; }
  static int number() { return std::get<1>(GetParam()); }

  static std::vector<Variant> variants(const Operators& operators) {
    return compressed_variants(on_cuda() ? Device::cuda() : Device::cpu(), operators);
  }

  /// Holds each variant to a sample of direct sums, and in every local to the CPU's `folded`. Each
  /// of those two may use half of the tolerance.
  static void expect_tolerance_met(const Problem& problem) {
    const double tolerance = problem.operators.tolerance();
    const Sample sample(problem, 384);
    const Values whole =
        Plan({false, Precision::f64, {Method::folded, false}}, problem).far_field(problem);
    for (const Variant& variant : variants(problem.operators)) {
      Plan plan(variant, problem);
      const Values locals = plan.far_field(problem);
      SCOPED_TRACE(describe(variant, plan));
      EXPECT_LT(sample.error(locals), tolerance);
      EXPECT_LT(relative_error(locals, whole), tolerance);
    }
  }

  static testing::Message describe(const Variant& variant, const Plan& plan) {
    const LevelReport& report = plan.levels().back();
    return testing::Message() << variant << " at order " << report.order << ", rank " << report.rank
                              << ", " << report.full_precision_rank << " in full precision";
  }
};

#define FARFOLD_SWEEP(Suite, numbers)                                                              \
  INSTANTIATE_TEST_SUITE_P(                                                                        \
      On, Suite, testing::Combine(testing::Values("cpu", "cuda"), numbers), [](const auto& test) { \
        return std::get<0>(test.param) + "_" + std::to_string(std::get<1>(test.param));            \
      })

using OrderSweep = Sweep;

TEST_P(OrderSweep, MeetsTheTolerance) {
  const int order = number();
  const double tolerance = std::max(std::pow(0.2, order), order % 2 == 0 ? 1e-4 : 1e-6);
  expect_tolerance_met(
      {Operators(Kernel::laplace(), 1, {order, tolerance}), random_tree(2, 3, 0.6)});
}

FARFOLD_SWEEP(OrderSweep, testing::Range(min_order, max_order + 1));

using KernelSweep = Sweep;

const std::array kernels{Kernel::laplace(),    Kernel::yukawa(8), Kernel::gaussian(0.3),
                         Kernel::plummer(0.1), dipole_kernel(),   shear_kernel(),
                         skewed_kernel()};

TEST_P(KernelSweep, MeetsEachToleranceWithChargesOfBothKinds) {
  const Kernel& kernel = kernels.at(number());
  Problem problem(Operators(kernel, 1, {.order = 5}), block({3, 1, 2, 0}, 6));
  std::vector<std::array<Values, 2>> inputs;
  for (const Signs signs : {Signs::mixed, Signs::positive}) {
    problem.multipoles = random_multipoles(5, problem.sources.size(), signs);
    inputs.push_back({problem.multipoles, reference_locals(problem)});
  }
  for (const double tolerance : {0.3, 1e-2, 1e-3, 1e-4, 1e-5, 1e-6, 1e-9, 1e-13}) {
    problem.operators = Operators(kernel, 1, {5, tolerance});
    for (const Variant& variant : variants(problem.operators)) {
      Plan plan(variant, problem);
      // Rounding in float alone comes near 1e-6, where the check may prefer a dense method.
      const bool near_rounding = variant.precision == Precision::f32 && tolerance <= 1e-6;
      SCOPED_TRACE(describe(variant, plan) << ", " << kernel.traits().name << " at " << tolerance);
      for (const auto& [multipoles, field] : inputs) {
        const Values locals =
            plan.apply(multipoles, Values(field.size()), {}, {.may_turn_dense = near_rounding});
        EXPECT_LT(relative_error(locals, field), tolerance);
      }
    }
  }
}

FARFOLD_SWEEP(KernelSweep, testing::Range(0, static_cast<int>(kernels.size())));

using RankSweep = Sweep;

/// Ranks of 1/r that rise from 8 to beyond 400, so that every shape of tile gets its turn.
constexpr std::array<OperatorOptions, 11> rising_ranks{{{2, 1e-2},
                                                        {3, 5e-3},
                                                        {4, 1e-3},
                                                        {6, 1e-4},
                                                        {5, 1e-5},
                                                        {7, 2e-6},
                                                        {6, 3e-7},
                                                        {6, 1e-10},
                                                        {10, 1e-8},
                                                        {7, 1e-10},
                                                        {8, 1e-11}}};

TEST_P(RankSweep, MeetsTheToleranceOnAFullLevel) {
  const OperatorOptions options = rising_ranks.at(number());
  // A GPU takes its widest tiles only for a level that fills it, and low ranks need more cells.
  const int level = on_cuda() && options.order <= 5 ? 5 : 4;
  expect_tolerance_met({Operators(Kernel::laplace(), 1, options), full_level(level)});
}

FARFOLD_SWEEP(RankSweep, testing::Range(0, static_cast<int>(rising_ranks.size())));

using LevelSweep = Sweep;

/// With as many modes as nodes, a large level passes through the scratch memory in several batches.
TEST_P(LevelSweep, MeetsTheToleranceInBatches) {
  const Cells cells = joined(block({6, 1, 0, 3}, number()), small_tree());
  expect_tolerance_met({Operators(Kernel::laplace(), 1, {3, 1e-4}), cells});
}

FARFOLD_SWEEP(LevelSweep, testing::Values(17, 42));

}  // namespace
}  // namespace farfold::test

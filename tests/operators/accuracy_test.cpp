#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "farfold/formula.hpp"
#include "operators/operator_set.hpp"
#include "operators/scenarios.hpp"
#include "support/kernels.hpp"

namespace farfold::test {
namespace {

using detail::OperatorsAccess;
using testing::Each;
using testing::Lt;

constexpr int level = 2;

Point on_a_face(Random& random) { return {uniform(random), uniform(random), -1}; }

Point on_a_slope(Random& random) {
  const double x = uniform(random);
  const double y = uniform(random);
  return {x, y, 0.6 * x - 0.4 * y};
}

/// Four points an axis, the first of them on the cell's face.
Point on_a_lattice(Random& random) {
  Point place = uniform_point(random);
  for (double& x : place) x = std::floor(2 * x) / 2;
  return place;
}

/// Within a twentieth of the cell's width of any corner.
Point near_a_corner(Random& random) {
  Point place = uniform_point(random);
  for (double& x : place) x = std::copysign(1.0, x) - 0.1 * x;
  return place;
}

std::vector<Scenario> plain_scenarios() {
  return {{.name = "random signs"}, {.name = "one sign", .one_sign = true}};
}

/// Awkward charges, and lists that still hold offsets where the kernel is at its largest.
std::vector<Scenario> hard_scenarios() {
  const auto nearest = [](const Offset& d) { return d.x * d.x + d.y * d.y + d.z * d.z <= 5; };
  std::vector<Scenario> scenarios = plain_scenarios();
  scenarios.insert(scenarios.end(),
                   {{.name = "one charge a cell", .charges = 1},
                    {.name = "planes on cell faces", .place = on_a_face},
                    {.name = "a lattice", .place = on_a_lattice},
                    {.name = "a lattice, one sign", .place = on_a_lattice, .one_sign = true},
                    {.name = "clusters in corners", .place = near_a_corner, .charges = 4},
                    {.name = "the nearest offsets", .uses = nearest}});
  return scenarios;
}

/// Adds lists that suit only a kernel that is of like size at all offsets.
std::vector<Scenario> hard_and_sparse_scenarios() {
  const auto flat = [](const Offset& d) { return d.z == 0; };
  const auto farthest = [](const Offset& d) { return d.x * d.x + d.y * d.y + d.z * d.z >= 22; };
  std::vector<Scenario> scenarios = hard_scenarios();
  scenarios.insert(
      scenarios.end(),
      {{.name = "one plane on cell faces", .place = on_a_face, .uses = flat},
       {.name = "that plane, one sign", .place = on_a_face, .one_sign = true, .uses = flat},
       {.name = "sloping sheets", .place = on_a_slope, .uses = flat},
       {.name = "the farthest offsets", .uses = farthest}});
  return scenarios;
}

void expect_tolerance_met(const Operators& operators, const std::vector<Scenario>& scenarios,
                          int targets = 32) {
  const int rank = OperatorsAccess::level(operators, level).set->rank;
  const std::vector<double> errors = measure_errors(operators, level, rank, scenarios, targets);
  for (std::size_t i = 0; i < errors.size(); ++i) {
    EXPECT_LT(errors[i], operators.tolerance())
        << scenarios[i].name << ": " << operators.kernel().traits().name << " at order "
        << operators.order() << " and rank " << rank;
  }
}

TEST(CompressionSweep, LaplaceMeetsTheToleranceWithinTheUsualTiles) {
  struct Case {
    OperatorOptions options;
    int most_rank;
  };
  // 256 modes would leave planes of charges on cell faces with 1.2 times the last tolerance.
  for (const auto& [options, most_rank] :
       {Case{{4, 1e-3}, 32}, Case{{6, 1e-4}, 64}, Case{{7, 2e-6}, 128}, Case{{10, 1e-8}, 272}}) {
    const Operators operators(Kernel::laplace(), 1, options);
    EXPECT_LE(operators.compressed(level).rank, most_rank);
    expect_tolerance_met(operators, hard_and_sparse_scenarios(), options.order < 10 ? 32 : 8);
  }
}

TEST(CompressionSweep, LeavesATwofoldMarginForRandomCharges) {
  for (const OperatorOptions options : {OperatorOptions{4, 1e-3}, {6, 1e-4}, {7, 2e-6}}) {
    const Operators operators(Kernel::laplace(), 1, options);
    EXPECT_THAT(
        measure_errors(operators, level, operators.compressed(level).rank, plain_scenarios()),
        Each(Lt(options.tolerance / 2)));
  }
}

TEST(CompressionSweep, OtherKernelsMeetTheTolerance) {
  for (const Kernel& kernel : {Kernel::yukawa(8), Kernel::gaussian(0.3), Kernel::plummer(0.1),
                               dipole_kernel(), shear_kernel(), skewed_kernel()}) {
    for (const OperatorOptions options : {OperatorOptions{4, 1e-2}, OperatorOptions{5, 1e-4}}) {
      expect_tolerance_met(Operators(kernel, 1, options), hard_scenarios());
    }
  }
}

TEST(CompressionSweep, ReachesTolerancesBelowTheSquareRootOfRounding) {
  const Operators operators(Kernel::gaussian(2), 1, {7, 1e-12});
  EXPECT_LT(OperatorsAccess::level(operators, level).set->rank, 200);
  expect_tolerance_met(operators, plain_scenarios());
  expect_tolerance_met(Operators(Kernel::laplace(), 1, {8, 1e-12}), plain_scenarios(), 8);
}

TEST(Compression, FindsAKinkThatOnlyTheFarthestCornersReach) {
  const Kernel kernel = trace_kernel([](const Formula& x, const Formula& y, const Formula& z) {
    const Formula r = sqrt(x * x + y * y + z * z);
    return 1 / r + max(r - 1.6, 0);
  });
  expect_tolerance_met(Operators(kernel, 1, {6, 1e-5}), plain_scenarios());
}

TEST(Compression, IsExactAtFullRank) {
  for (const Kernel& kernel : {Kernel::laplace(), shear_kernel(), skewed_kernel()}) {
    for (const int order : {2, 3, 4}) {
      const Operators operators(kernel, 1, {order, 1e-14});
      ASSERT_EQ(operators.compressed(level).rank, operators.nodes());
      expect_tolerance_met(operators, plain_scenarios());
    }
  }
}

TEST(CompressionSweep, TruncationIsASharpEstimateAtEveryRank) {
  for (const Kernel& kernel : {Kernel::laplace(), dipole_kernel(), skewed_kernel()}) {
    const Operators operators(kernel, 1, {5, 1e-4});
    const auto set = OperatorsAccess::level(operators, level).set;
    EXPECT_TRUE(std::ranges::is_sorted(set->truncation, std::greater{}));
    EXPECT_EQ(set->truncation.front(), 1);
    EXPECT_LE(set->truncation[set->rank], set->error_budget);
    EXPECT_GT(set->truncation[set->rank - 1], set->error_budget);
    for (const int rank : {4, 8, 16, 32, set->rank}) {
      const double error =
          std::ranges::max(measure_errors(operators, level, rank, plain_scenarios(), 64));
      // The estimate also counts a few charges on faces and corners.
      EXPECT_THAT(error / set->truncation[rank], testing::AllOf(testing::Gt(0.7), Lt(1.1)))
          << kernel.traits().name << " at rank " << rank;
    }
  }
}

TEST(CompressionSweep, ServesTinyHugeAndSteepKernels) {
  const auto scaled = [](double scale) {
    return Kernel([scale](double x, double y, double z) { return scale / norm(x, y, z); },
                  {.parity = {Parity::even, Parity::even, Parity::even}});
  };
  for (const Kernel& kernel : {scaled(1e-200), scaled(1e-300), scaled(1e300),
                               Kernel::gaussian(0.01), Kernel::yukawa(900)}) {
    const Operators operators(kernel, 1, {4, 1e-4});
    const auto set = OperatorsAccess::level(operators, level).set;
    ASSERT_GT(set->rank, 0);
    const auto matrices = unfolded(*set, set->modes);
    EXPECT_THAT(matrices, Each(testing::DoubleNear(0, 2)));
    EXPECT_GE(std::max(std::ranges::max(matrices), -std::ranges::min(matrices)), 1);
    expect_tolerance_met(operators, plain_scenarios());
  }
}

}  // namespace
}  // namespace farfold::test

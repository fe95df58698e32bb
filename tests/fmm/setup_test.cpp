// How much work `set_points` spends on operators.

#include <gtest/gtest.h>

#include <atomic>
#include <cmath>
#include <cstdint>

#include "fmm/harness.hpp"

namespace farfold::test {
namespace {

constexpr int point_count = 1000;

TEST(SetUp, TakesNoMoreValuesOfTheKernelForADeeperOutlier) {
  std::atomic<std::int64_t> calls = 0;
  const Kernel counted(
      [&calls](double x, double y, double z) {
        calls.fetch_add(1, std::memory_order_relaxed);
        return 1 / std::sqrt(x * x + y * y + z * z + 1e-4);
      },
      {.parity = {Parity::even, Parity::even, Parity::even}});
  const auto count = [&](int depth) {
    calls = 0;
    Solver<double> solver(Device::cpu(), counted, {.tolerance = 1e-2, .leaf_size = 30});
    solver.set_points(with(make_points(Shape::cube, point_count), {std::ldexp(1, depth), 0, 0}));
    EXPECT_GT(solver.fmm.levels().back().level, depth);
    EXPECT_LE(solver.fmm.levels().size(), 4);
    const std::int64_t made = calls;
    solver.expect_accurate_far_field();
    return made;
  };
  const std::int64_t shallow = count(5);
  EXPECT_LT(count(50), 3 * shallow / 2);
}

TEST(SetUp, BuildsNothingForATailBelowRounding) {
  Solver<double> solver(Device::cpu(), Kernel::gaussian(0.02),
                        {.tolerance = 1e-3, .leaf_size = 32});
  solver.set_points(make_points(Shape::cube, 3000));
  EXPECT_EQ(solver.fmm.levels().front().rank, 0);
  solver.expect_accurate_far_field();
}

}  // namespace
}  // namespace farfold::test

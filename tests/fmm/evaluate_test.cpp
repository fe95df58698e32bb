// `evaluate` and its cache, and progress. tests/python/test_evaluate.py has more.

#include "farfold/evaluate.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <memory>

#include "farfold/direct_sum.hpp"
#include "farfold/progress.hpp"
#include "fmm/harness.hpp"
#include "support/allocators.hpp"
#include "support/devices.hpp"

namespace farfold::test {
namespace {

const FmmOptions coarse = {.tolerance = 1e-2, .leaf_size = 20};

class Evaluate : public DeviceTest {
 protected:
  void TearDown() override { clear_cache(); }

  Fields evaluated(const Device& on, const Kernel& kernel) const {
    Arrays<double> arrays(device(), charges, {}, blank_fields(kernel, problem, charges, {}));
    evaluate(on, kernel, problem.sources, arrays.inputs(), arrays.outputs(), coarse);
    return arrays.fields();
  }

  Problem problem{make_points(Shape::cube, 1000)};
  Values charges = signed_charges(problem.sources.size());
};

TEST_P(Evaluate, AllocatesNothingWhenRepeatedAndCountsWhatItKeeps) {
  const auto allocator = std::make_shared<CountingAllocator>(device());
  const Fields first = evaluated(device(allocator), Kernel::yukawa(2));
  expect_close(first, sum_directly<double>(device(), Kernel::yukawa(2), problem, charges), 1e-2);
  evaluated(device(allocator), Kernel::yukawa(2));
  const std::int64_t calls = allocator->calls;
  EXPECT_EQ(evaluated(device(allocator), Kernel::yukawa(2)), first);
  EXPECT_EQ(allocator->calls, calls);
  EXPECT_GT(cache_bytes(), allocator->live_bytes);
  clear_cache();
  EXPECT_EQ(allocator->live_bytes, 0);
}

TEST_P(Evaluate, GivesItsMemoryBackBeforeAnAllocationFails) {
  const auto allocator = std::make_shared<CountingAllocator>(device());
  const Fields expected = evaluated(device(), Kernel::yukawa(3));
  evaluated(device(allocator), Kernel::laplace());
  allocator->failing_call = allocator->calls;
  const detail::Buffer<double> other(device(allocator), 1, "a test");
  EXPECT_EQ(cache_bytes(), 0);
  EXPECT_EQ(allocator->live_bytes, other.bytes());

  // A call that has taken its part out of the cache frees that too.
  struct Bounded : CountingAllocator {
    using CountingAllocator::CountingAllocator;
    void* allocate(std::size_t bytes) override {
      return live_bytes + bytes > most ? nullptr : CountingAllocator::allocate(bytes);
    }
    std::size_t most = SIZE_MAX;
  };
  const auto bounded = std::make_shared<Bounded>(device());
  evaluated(device(bounded), Kernel::yukawa(3));
  bounded->most = bounded->live_bytes;
  for (int turn = 1; turn < 12; ++turn) evaluated(device(bounded), Kernel::yukawa(3 + 1e-6 * turn));
  EXPECT_EQ(evaluated(device(bounded), Kernel::yukawa(3)), expected);
}

FARFOLD_ON_EACH_DEVICE(Evaluate);

/// Notes every report.
struct Log : ProgressHook {
  Log() : ProgressHook(std::chrono::nanoseconds(0)) {}
  void report(std::string_view phase, double share) override {
    shares[std::string(phase)].push_back(share);
  }

  std::map<std::string, Values> shares;
};

TEST(ProgressHook, HearsOfSharesThatRise) {
  Log log;
  Solver<double> solver(Device::cpu(), Kernel::yukawa(1), coarse);
  solver.set_points(make_points(Shape::cube, 3000));
  const Values charges = signed_charges(2 * solver.problem.sources.size());
  sum_directly<double>(solver.device, solver.kernel, solver.problem, charges);
  for (const char* phase : {"operators", "direct sums"}) {
    const Values& shares = log.shares[phase];
    ASSERT_GT(shares.size(), 3) << phase;
    EXPECT_TRUE(std::ranges::is_sorted(shares)) << phase;
    EXPECT_LT(shares.front(), 0.1) << phase;
    EXPECT_GT(shares.back(), 0.5) << phase;
    EXPECT_LE(shares.back(), 1) << phase;
  }
}

}  // namespace
}  // namespace farfold::test

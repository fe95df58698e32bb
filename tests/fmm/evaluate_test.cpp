// `evaluate` and its cache, and progress. tests/python/test_evaluate.py has more.

#include "farfold/evaluate.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <memory>

#include "farfold/direct_sum.hpp"
#include "farfold/progress.hpp"
#include "fmm/geometry/tree_memo.hpp"
#include "fmm/harness.hpp"
#include "support/allocators.hpp"
#include "support/devices.hpp"
#include "support/errors.hpp"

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

TEST_P(Evaluate, SumsEachSystemOfABatchInItsOwnCell) {
  const Points& points = problem.sources;
  std::vector<std::int32_t> ids(points.size());
  for (std::size_t i = 0; i < ids.size(); ++i) ids[i] = i % 5 == 0 ? 2 : 0;
  const std::array periods = {Period({1, 0, 0}, {0.3, 1, 0}, {0, 0.2, 1}), Period(),
                              Period(1, 2, 0)};
  const Kernel kernel = Kernel::yukawa(2);
  Arrays<double> arrays(device(), charges, {}, blank_fields(kernel, problem, charges, {}));
  evaluate(device(), kernel, points, Batch{.ids = ids, .periods = periods}, arrays.inputs(),
           arrays.outputs());
  const Values potential = arrays.fields().potential;
  for (const int id : {0, 2}) {
    Points own;
    Values own_charges, found;
    for (std::size_t i = 0; i < ids.size(); ++i) {
      if (ids[i] != id) continue;
      own.push_back(points[i]);
      own_charges.push_back(charges[i]);
      found.push_back(potential[i]);
    }
    Values exact(own.size());
    direct_sum(Device::cpu(), kernel, own, Inputs<double>{own_charges}, Outputs<double>{exact},
               {.period = periods[id]});
    EXPECT_LT(relative_error(found, exact), 1e-4) << id;
  }

  ids[7] = 3;
  EXPECT_THAT(
      [&] {
        evaluate(device(), kernel, points, {ids, {}, periods}, arrays.inputs(), arrays.outputs());
      },
      fails_with(ErrorCode::invalid_argument, "batch[7] is 3, which has no cell"));
}

TEST_P(Evaluate, KeepsATreeOnlyForTheSamePoints) {
  const detail::MappedKernel kernel(Kernel::laplace());
  detail::GeometryBuilder builder{device(), false, true, 20,
                                  true,     0,     0,    detail::PeriodicBox(kernel, {}, false)};
  detail::TreeMemo memo;
  const auto tree_of = [&](const Points& points) {
    return memo.build(builder, {points.data(), false, std::ssize(points)}, std::nullopt, {})
        .sources;
  };
  Points points = problem.sources;
  const auto first = tree_of(points);
  points.back()[2] += 1e-9;
  EXPECT_NE(tree_of(points), first);
  EXPECT_EQ(tree_of(problem.sources), first);
  builder.leaf_size = 40;
  EXPECT_NE(tree_of(problem.sources), first);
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

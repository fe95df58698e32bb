// Bad arguments and failed allocations.

#include <gtest/gtest.h>

#include <cmath>
#include <memory>
#include <utility>

#include "farfold/direct_sum.hpp"
#include "fmm/functors.hpp"
#include "fmm/harness.hpp"
#include "support/allocators.hpp"
#include "support/arrays.hpp"
#include "support/devices.hpp"
#include "support/errors.hpp"

namespace farfold::test {
namespace {

template <class... Parts>
auto is_invalid(const Parts&... parts) {
  return fails_with(ErrorCode::invalid_argument, parts...);
}

class Refusals : public DeviceTest {
 protected:
  const Kernel laplace = Kernel::laplace();
  const FmmOptions quick = {.tolerance = 1e-2, .leaf_size = 24};
  const Points cube = make_points(Shape::cube, 1000);
};

TEST_P(Refusals, NameABadOption) {
  const auto plan = [&](const FmmOptions& options) {
    return [=, this] { Fmm<double>(device(), laplace, options); };
  };
  for (const double tolerance : {0.0, -1.0, 1.0, std::nan("")}) {
    EXPECT_THAT(plan({.tolerance = tolerance}), is_invalid("tolerance"));
  }
  for (const double radius : {-1.0, HUGE_VAL, std::nan("")}) {
    EXPECT_THAT(plan({.near_radius = radius}), is_invalid("near_radius"));
  }
  for (const int order : {1, 19}) EXPECT_THAT(plan({.order = order}), is_invalid("order"));
  EXPECT_THAT(plan({.rank = 0}), is_invalid("rank"));
  EXPECT_THAT(plan({.leaf_size = 0}), is_invalid("leaf_size"));
  EXPECT_THAT(plan({.tolerance = 1e-15}), fails_with(ErrorCode::unreachable_tolerance, "double"));
  EXPECT_THAT([&] { Fmm<float>(device(), laplace, {.tolerance = 1e-8}); },
              fails_with(ErrorCode::unreachable_tolerance, "float"));
  EXPECT_THAT([&] { Fmm<float>(Device::cuda(Device::cuda_count()), laplace); },
              fails_with(ErrorCode::no_device));

  Solver<double> solver(device(), laplace, {});
  solver.set_points(grid());
  EXPECT_NEAR(solver.apply(ones(4913)).potential[0] / corner_potential, 1, 1e-3);
}

TEST_P(Refusals, NameAFalseTrait) {
  const auto plan = [&](const KernelTraits& traits) {
    return [=, this] {
      Fmm<double>(device(), kernel_for(device(), Lopsided{0}, traits), quick).set_points(cube);
    };
  };
  EXPECT_THAT(plan({.homogeneity = -1}), is_invalid("homogene"));
  EXPECT_THAT(plan({.parity = {Parity::even, Parity::even, Parity::even}}), is_invalid("even"));
  EXPECT_THAT(plan({.at_zero = NAN}), is_invalid("at_zero"));
}

TEST_P(Refusals, NeedPointsFirstAndAnObjectThatWasNotMovedFrom) {
  Fmm<double> fmm(device(), laplace, quick);
  EXPECT_THAT([&] { fmm.apply({}, {}); }, is_invalid("set_points"));
  EXPECT_THAT([&] { fmm.set_targets(cube); }, is_invalid("set_points"));
  EXPECT_THAT([&] { return fmm.estimate_error({}, {}); }, is_invalid("set_points"));
  EXPECT_THAT([&] { return fmm.near_pair_count(); }, is_invalid("set_points"));
  EXPECT_THAT([&] { fmm.near_pairs({}, ArrayView<std::int32_t>()); }, is_invalid("set_points"));
  EXPECT_TRUE(fmm.levels().empty());

  Solver<double> solver(device(), laplace, quick);
  solver.set_points(cube);
  fmm = std::move(solver.fmm);
  EXPECT_THAT([&] { solver.set_points(cube); }, is_invalid("moved"));
  EXPECT_EQ(solver.m2l_pairs(), 0);
  solver.fmm = std::move(fmm);
  solver.expect_accurate_far_field();
}

TEST_P(Refusals, NameBadPointsAndKeepTheOldOnes) {
  Solver<float> solver(device(), laplace, quick);
  solver.set_points(cube);
  const Fields before = solver.apply(ones(1000));
  for (const double unit : {1e-95, 1e101, 1.79e308}) {
    EXPECT_THAT([&] { solver.set_points(moved(cube, unit)); }, is_invalid("points"));
  }
  EXPECT_THAT([&] { solver.set_targets({{1e101, 0, 0}}); }, is_invalid("points"));
  EXPECT_THAT([&] { solver.fmm.set_points(PointView<double>(nullptr, 5)); }, is_invalid("sources"));
  for (const std::int64_t size : {std::int64_t{-1}, std::int64_t{1} << 40}) {
    EXPECT_THAT([&] { solver.fmm.set_targets({cube.data(), size}); }, is_invalid("targets"));
  }
  EXPECT_THAT([&] { solver.fmm.set_points({cube.data(), 1000, 2}); }, is_invalid("stride"));
  EXPECT_EQ(solver.apply(ones(1000)), before);
}

TEST_P(Refusals, NameABadArrayAndLeaveTheOutputs) {
  Fmm<double> fmm(device(), laplace, quick);
  fmm.set_points(cube);
  auto charges = copy_to(device(), ones(2000));
  auto potential = copy_to(device(), Values(3000, 7));
  const ArrayView<double> q(charges.data(), 1000);
  const ArrayView<double> u(potential.data(), 1000);
  const ArrayView<Point> over_u(reinterpret_cast<Point*>(potential.data()), 1000);
  const auto expect_refusal = [&](Inputs<double> in, Outputs<double> out, const char* cause) {
    EXPECT_THAT([&] { fmm.apply(in, out); }, is_invalid(cause));
    EXPECT_THAT([&] { return fmm.estimate_error(in, out); }, is_invalid(cause));
    EXPECT_THAT([&] { direct_sum(device(), laplace, cube, in, out); }, is_invalid(cause));
  };
  expect_refusal({}, {u}, "charges");
  expect_refusal({{q.data(), 999}}, {u}, "charges");
  expect_refusal({{nullptr, 1000}}, {u}, "null");
  expect_refusal({{q.data(), 2000, 500}}, {u}, "stride");
  expect_refusal({q}, {}, "all empty");
  expect_refusal({q}, {{u.data(), 1001}}, "potential");
  expect_refusal({q}, {.gradient = {over_u.data(), 999}}, "gradient");
  expect_refusal({charges}, {u}, "right-hand sides");
  expect_refusal({u}, {u}, "overlap");
  expect_refusal({q}, {u, over_u}, "overlap");
  EXPECT_THAT([&] { return fmm.estimate_error({q}, {u}, 0); }, is_invalid("samples"));
  EXPECT_THAT(
      [&] { direct_sum(device(), laplace, cube, with({}, {0, NAN, 0}), {q}, {{u.data(), 1}}); },
      fails_with(ErrorCode::not_finite, "targets[0]"));
  EXPECT_EQ(potential.to_host(), Values(3000, 7));

  auto offsets = copy_to(device(), std::vector<std::int64_t>(1001));
  auto columns = copy_to(device(), std::vector<std::int32_t>(fmm.near_pair_count()));
  EXPECT_THAT([&] { fmm.near_pairs({offsets.data(), 1000}, columns); }, is_invalid("row_offsets"));
  EXPECT_THAT([&] { fmm.near_pairs(offsets, {columns.data(), 5}); }, is_invalid("columns"));
}

TEST_P(Refusals, DoNotExcludeSelfAtSeparateTargets) {
  Solver<double> solver(device(), laplace, {.tolerance = 1e-2, .exclude_self = true});
  solver.set_points(cube);
  EXPECT_THAT([&] { solver.set_points(cube, cube); }, is_invalid("exclude_self"));
  EXPECT_THAT([&] { solver.set_targets(cube); }, is_invalid("exclude_self"));
  solver.problem.targets = cube;
  EXPECT_THAT([&] { return solver.exact(ones(1000)); }, is_invalid("exclude_self"));
}

/// Fails every allocation once its `spare` ones are gone, so that no retry succeeds.
class ExhaustedAllocator : public CountingAllocator {
 public:
  using CountingAllocator::CountingAllocator;

  void* allocate(std::size_t bytes) override {
    return spare-- > 0 ? CountingAllocator::allocate(bytes) : nullptr;
  }

  std::int64_t spare = INT64_MAX;
};

TEST_P(Refusals, LeaveAWorkingObjectWhicheverAllocationFails) {
  const Points larger = make_points(Shape::plummer, 1500);
  const std::vector<std::function<void(Solver<double>&)>> changes = {
      [&](auto& solver) { solver.set_points(larger, cube); },
      [&](auto& solver) { solver.set_targets(larger); },
      [&](auto& solver) { solver.set_targets(moved(larger, 3)); }};
  const Values charges = signed_charges(1000);
  for (const Kernel& kernel : {laplace, Kernel::yukawa(0.5)}) {
    for (const auto& change : changes) {
      const auto allocator = std::make_shared<ExhaustedAllocator>(device());
      std::optional<Solver<double>> solver(std::in_place, device(allocator), kernel, quick);
      solver->set_points(cube);
      const Fields before = solver->apply(charges);
      int failures = 0;
      for (;; ++failures) {
        allocator->spare = failures;
        try {
          change(*solver);
          break;
        } catch (const Error& error) {
          ASSERT_EQ(error.code(), ErrorCode::out_of_memory) << error.what();
          ASSERT_EQ(solver->apply(charges), before) << error.what();
        }
      }
      EXPECT_GT(failures, 5);
      allocator->spare = INT64_MAX;  // new charges may refine the plan
      solver->expect_accurate_far_field();
      solver.reset();
      EXPECT_EQ(allocator->live_bytes, 0);
    }
  }
}

TEST_P(Refusals, GiveTheGridItsSumAfterFailedFirstCalls) {
  for (const auto leaf_size : leaf_sizes) {
    const auto allocator = std::make_shared<ExhaustedAllocator>(device());
    Solver<double> solver(device(allocator), laplace, {.tolerance = 1e-3, .leaf_size = leaf_size});
    for (const int spare : {0, 1, 5}) {
      allocator->spare = spare;
      EXPECT_THAT([&] { solver.set_points(grid()); }, fails_with(ErrorCode::out_of_memory));
    }
    allocator->spare = INT64_MAX;
    solver.set_points(grid());
    allocator->spare = 0;
    const Fields fields = solver.apply(ones(4913));
    EXPECT_THAT([&] { return solver.estimate_error(ones(4913), fields, 10); },
                fails_with(ErrorCode::out_of_memory));
    EXPECT_NEAR(fields.potential[0] / corner_potential, 1, 1e-2);
    solver.expect_accurate_far_field();
  }
}

FARFOLD_ON_EACH_DEVICE(Refusals);

}  // namespace
}  // namespace farfold::test

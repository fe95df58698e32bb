// What a solver around an `Fmm` needs: a linear copy, host arrays and wide indices.

#include <gtest/gtest.h>

#include <algorithm>
#include <functional>
#include <memory>

#include "farfold/stages.hpp"
#include "fmm/harness.hpp"
#include "support/allocators.hpp"
#include "support/arrays.hpp"
#include "support/devices.hpp"
#include "support/errors.hpp"

namespace farfold::test {
namespace {

/// Row offsets and columns.
using Csr = std::pair<std::vector<std::int64_t>, std::vector<std::int64_t>>;

template <class Index>
Csr near_pairs_of(const Solver<double>& solver) {
  auto offsets =
      copy_to(solver.device, std::vector<std::int64_t>(solver.problem.receivers().size() + 1, -1));
  auto columns = copy_to(solver.device, std::vector<Index>(solver.fmm.near_pair_count(), -1));
  solver.fmm.near_pairs(offsets, columns);
  return {offsets.to_host(), converted<std::int64_t>(columns.to_host())};
}

Solver<double> linear_of(const Solver<double>& original) {
  Solver<double> solver(original.device, original.kernel, {.tolerance = original.tolerance});
  solver.fmm = original.fmm.linear();
  solver.problem = original.problem;
  return solver;
}

/// The relative error of A (x + y) = A x + A y in the far field.
double nonlinearity(Solver<double>& solver) {
  const auto far_field = [&](const Values& charges) {
    return solver.apply(charges, {.far_field_only = true}).potential;
  };
  const auto sum = [](Values a, const Values& b) {
    std::ranges::transform(a, b, a.begin(), std::plus());
    return a;
  };
  const Values x = signed_charges(solver.problem.sources.size(), 3);
  const Values y = signed_charges(solver.problem.sources.size(), 4);
  return relative_error(far_field(sum(x, y)), sum(far_field(x), far_field(y)));
}

class Embedded : public DeviceTest {
 protected:
  const Kernel laplace = Kernel::laplace();
  const FmmOptions quick = {.tolerance = 1e-3, .leaf_size = 24};
  const Points cluster = make_points(Shape::plummer, 1200);
  const Points sphere = make_points(Shape::sphere, 500);
  const Values charges = signed_charges(1200);
};

TEST_P(Embedded, LinearCopyIsLinearToRounding) {
  for (const Kernel& kernel : {laplace, Kernel::plummer(0.02)}) {
    Solver<double> original(device(), kernel, quick);
    original.set_points(cluster, sphere);
    Solver<double> linear = linear_of(original);
    expect_close(linear.apply(charges), original.apply(charges), quick.tolerance);
    EXPECT_GT(linear.m2l_pairs(), 0);
    EXPECT_LT(nonlinearity(linear), 1e-14);
    for (const LevelReport& level : linear.fmm.levels()) {
      EXPECT_EQ(level.full_precision_rank, level.rank);
    }
    linear.set_points(sphere);
    EXPECT_LT(nonlinearity(linear), 1e-14);
    // On the CPU the original does take the short cut, so the bound above tells them apart.
    if (!device().is_cuda()) {
      EXPECT_GT(nonlinearity(original), 1e-12);
    }
  }
}

TEST_P(Embedded, LinearCopyAndOriginalTakeNewPointsAlone) {
  Solver<double> original(device(), laplace, quick);
  original.set_points(cluster);
  Solver<double> linear = linear_of(original);
  const Fields before = linear.apply(charges);
  // The original's pool hands out its free blocks again in these calls.
  for (const double factor : {2.0, 3.0, 4.0}) original.set_points(moved(cluster, factor), sphere);
  EXPECT_TRUE(linear.apply(charges) == before);

  linear = linear_of(original);
  const Fields kept = original.expect_accurate(charges);
  linear.set_targets(moved(sphere, 4));
  linear.expect_accurate_far_field();
  linear.set_points(sphere);
  linear.expect_accurate_far_field();
  EXPECT_TRUE(original.apply(charges) == kept);
}

TEST_P(Embedded, LinearCopyOutlivesTheOriginalAndFreesItsTree) {
  const auto allocator = std::make_shared<CountingAllocator>(device());
  {
    auto original = std::make_unique<Solver<double>>(device(allocator), laplace, quick);
    original->set_points(cluster, sphere);
    Solver<double> linear = linear_of(*original);
    const Fields before = linear.apply(charges);
    const std::size_t both = allocator->live_bytes;
    original.reset();
    EXPECT_LT(allocator->live_bytes, both);
    EXPECT_TRUE(linear.apply(charges) == before);
    const Values at_targets = signed_charges(sphere.size());
    expect_close(linear.apply_transposed(at_targets),
                 sum_directly<double>(Device::cpu(), laplace, {sphere, cluster}, at_targets), 1e-3);
    linear.set_targets(moved(sphere, 0.5));
    linear.expect_accurate_far_field();
  }
  EXPECT_EQ(allocator->live_bytes, 0U);
}

TEST_P(Embedded, LinearCopyKeepsTheOptionsAndNeedsNoPoints) {
  const Solver<double> original(device(), Kernel::plummer(0.02),
                                {.tolerance = 1e-3, .exclude_self = true, .leaf_size = 24});
  Solver<double> linear = linear_of(original);
  EXPECT_THAT([&] { (void)linear.fmm.near_pair_count(); },
              fails_with(ErrorCode::invalid_argument, "set_points"));
  linear.set_points(sphere);
  linear.expect_accurate_far_field();
}

TEST_P(Embedded, HostArraysGiveTheBitsOfDeviceArrays) {
  FmmOptions options = quick;
  options.tolerance = 5e-6;  // in double, where a batch of right-hand sides rounds as one does
  Solver<double> resident(device(), laplace, options);
  options.host_arrays = true;
  Solver<double> staged(device(), laplace, options);
  staged.device = Device::cpu();
  // The second round needs larger copies than the first.
  for (const bool gradient : {false, true}) {
    for (Solver<double>* solver : {&resident, &staged}) {
      solver->problem.gradient = gradient;
      gradient ? solver->set_points(cluster, sphere) : solver->set_points(sphere);
    }
    const Values x = signed_charges(2 * staged.problem.sources.size());
    const Values y = signed_charges(2 * sphere.size());
    const Fields fields = resident.apply(x);
    EXPECT_TRUE(staged.apply(x) == fields);
    EXPECT_TRUE(staged.apply_transposed(y) == resident.apply_transposed(y));
    EXPECT_TRUE(linear_of(staged).apply(x) == linear_of(resident).apply(x));
    const ErrorEstimate expected = resident.estimate_error(x, fields, 100);
    const ErrorEstimate estimate = staged.estimate_error(x, fields, 100);
    EXPECT_GT(expected.potential, 0);
    EXPECT_EQ(estimate.potential, expected.potential);
    EXPECT_EQ(estimate.gradient, expected.gradient);
    EXPECT_TRUE(near_pairs_of<std::int32_t>(staged) == near_pairs_of<std::int32_t>(resident));
    EXPECT_TRUE(near_pairs_of<std::int64_t>(staged) == near_pairs_of<std::int64_t>(resident));
  }
}

TEST_P(Embedded, NearPairsAreTheSameIn64Bits) {
  for (const bool exclude_self : {false, true}) {
    FmmOptions options = quick;
    options.exclude_self = exclude_self;
    Solver<double> solver(device(), laplace, options);
    exclude_self ? solver.set_points(cluster) : solver.set_points(cluster, sphere);
    const Csr wide = near_pairs_of<std::int64_t>(solver);
    ASSERT_FALSE(wide.second.empty());
    EXPECT_GE(std::ranges::min(wide.second), 0);
    EXPECT_TRUE(wide == near_pairs_of<std::int32_t>(solver));

    auto offsets = copy_to(device(), wide.first);
    auto columns = copy_to(device(), std::vector<std::int64_t>(wide.second.size() - 1));
    EXPECT_THAT([&] { solver.fmm.near_pairs(offsets, columns); },
                fails_with(ErrorCode::invalid_argument, "columns"));
  }
}

TEST_P(Embedded, StagesRefuseOperatorsFromMatrices) {
  const Values matrices(std::size_t{8} * slot_count * 8 * 8, 1);
  const Operators operators = Operators::from_matrices(matrices, {}, ones(3), {.order = 2});
  const std::vector<Cell> root{{0, 0, 0, 0}};
  EXPECT_THAT([&] { Stages<double>(device(), operators, Point{}, root); },
              fails_with(ErrorCode::unsupported, "from_matrices"));
}

FARFOLD_ON_EACH_DEVICE(Embedded);

TEST(ArraysOn_cuda, MustBeWhereHostArraysSays) {
  FARFOLD_NEED_GPU();
  const Points points = make_points(Shape::cube, 100);
  const Values charges = ones(points.size());
  for (const bool host_arrays : {false, true}) {
    Solver<double> solver(Device::cuda(), Kernel::laplace(), {.host_arrays = host_arrays});
    solver.set_points(points);
    solver.device = host_arrays ? Device::cuda() : Device::cpu();
    const auto refused = fails_with(ErrorCode::wrong_memory, "charges");
    EXPECT_THAT([&] { solver.apply(charges); }, refused);
    EXPECT_THAT([&] { solver.apply_transposed(charges); }, refused);
    EXPECT_THAT([&] { (void)solver.estimate_error(charges, {charges, {}}, 10); }, refused);
    EXPECT_THAT([&] { near_pairs_of<std::int64_t>(solver); },
                fails_with(ErrorCode::wrong_memory, "row_offsets"));
  }
}

}  // namespace
}  // namespace farfold::test

// What an `Fmm` offers beside its sum: options, new points, near pairs and error estimates.

#include <gtest/gtest.h>
#include <omp.h>

#include <algorithm>
#include <cmath>
#include <memory>

#include "fmm/harness.hpp"
#include "support/allocators.hpp"
#include "support/arrays.hpp"
#include "support/devices.hpp"
#include "support/kernels.hpp"

namespace farfold::test {
namespace {

/// [target]: its near sources, sorted.
using Rows = std::vector<std::vector<std::int32_t>>;

Rows near_rows(const Solver<double>& solver) {
  Rows rows(solver.problem.receivers().size());
  auto offsets = copy_to(solver.device, std::vector<std::int64_t>(rows.size() + 1, -1));
  auto columns =
      copy_to(solver.device, std::vector<std::int32_t>(solver.fmm.near_pair_count(), -1));
  solver.fmm.near_pairs(offsets, columns);
  const std::vector<std::int64_t> bounds = offsets.to_host();
  const std::vector<std::int32_t> sources = columns.to_host();
  EXPECT_EQ(bounds.front(), 0);
  EXPECT_EQ(bounds.back(), std::ssize(sources));
  for (std::size_t i = 0; i < rows.size(); ++i) {
    rows[i].assign(sources.begin() + bounds[i], sources.begin() + bounds[i + 1]);
    std::sort(rows[i].begin(), rows[i].end());
  }
  return rows;
}

/// The far field and the exported pairs must add up to the whole, for a kernel with a K(0).
void expect_parts_to_add_up(Solver<double>& solver, double rounding = 1e-13) {
  const Points& sources = solver.problem.sources;
  const Values charges = signed_charges(sources.size());
  Values sum = solver.apply(charges, {.far_field_only = true}).potential;
  const Rows rows = near_rows(solver);
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const auto [x, y, z] = solver.problem.receivers()[i];
    for (const std::int32_t j : rows[i]) {
      const Point& source = sources.at(j);
      sum[i] += charges[j] * solver.kernel(x - source[0], y - source[1], z - source[2]);
    }
  }
  // Only the near field's rounding differs.
  EXPECT_LT(relative_error(sum, solver.expect_accurate(charges).potential), rounding);
}

class Plans : public DeviceTest {
 protected:
  const Kernel laplace = Kernel::laplace();
  const Kernel softened = Kernel::plummer(0.02);
  const FmmOptions quick = {.tolerance = 1e-3, .leaf_size = 24};
  const FmmOptions with_gradient = {.tolerance = 1e-3, .derivatives = true, .leaf_size = 24};
  const FmmOptions unreduced = {.tolerance = 1e-3, .reduced_precision = false, .leaf_size = 24};
  const Points cube = make_points(Shape::cube, 2000);
  const Points cluster = make_points(Shape::plummer, 2000);
  const Points sphere = make_points(Shape::sphere, 700);
  const Values charges = signed_charges(2000);
};

TEST_P(Plans, SumTinyInputsDirectly) {
  Solver<double> solver(device(), laplace, {.tolerance = 1e-2});
  solver.set_points(cube);
  EXPECT_GT(solver.m2l_pairs(), 0);
  solver.set_points(sphere);
  EXPECT_TRUE(solver.fmm.levels().empty());
  EXPECT_EQ(solver.fmm.near_pair_count(), 700 * 700);
  expect_close(solver.apply(ones(700)), solver.exact(ones(700)), 1e-14);
  EXPECT_EQ(solver.apply(ones(700), {.far_field_only = true}).potential, Values(700));
}

TEST_P(Plans, SumThousandsOfFloatsDirectlyOnAGpu) {
  Solver<float> solver(device(), laplace, {.tolerance = 1e-3, .derivatives = true});
  solver.set_points(cube);
  EXPECT_EQ(solver.fmm.levels().empty(), device().is_cuda());
  solver.expect_accurate(charges);
  solver.set_targets(make_points(Shape::cube, 13'000, 4));
  solver.expect_accurate_far_field();
  solver.set_targets(sphere);
  EXPECT_EQ(solver.fmm.levels().empty(), device().is_cuda());
  solver.expect_accurate(charges);
}

TEST_P(Plans, ComputeEachOutputAndRightHandSideAsIfAlone) {
  Solver<double> solver(
      device(), laplace,
      {.tolerance = 1e-3, .derivatives = true, .reduced_precision = false, .leaf_size = 24});
  solver.set_points(cube, sphere);
  const Values both = signed_charges(4000);
  const Fields together = solver.expect_accurate(both);
  const Values second(both.begin() + 2000, both.end());
  const auto given = copy_to(device(), second);
  auto gradient = copy_to(device(), Points(700));
  solver.fmm.apply({given}, {.gradient = gradient});
  const std::span flat(reinterpret_cast<const double*>(gradient.data()), 2100);
  EXPECT_LT(relative_error(copy_from<double>(device(), flat),
                           {together.gradient.begin() + 2100, together.gradient.end()}),
            1e-14);
  solver.problem.gradient = false;
  EXPECT_LT(relative_error(solver.apply(second).potential,
                           {together.potential.begin() + 700, together.potential.end()}),
            1e-14);
}

TEST_P(Plans, InFloatKeepTheDetailOfDistantDoubles) {
  // Floats near 7.7e6 lie 0.5 apart.
  const Point distant = {3.3e5, 7.7e6, 400};
  Solver<float> solver(device(), laplace,
                       {.tolerance = 1e-4, .derivatives = true, .leaf_size = 24});
  solver.set_points(moved(cluster, 900, distant));
  solver.expect_accurate_far_field();
  solver.set_targets(moved(sphere, 800, distant));
  solver.expect_accurate_far_field();

  // An outlier that sorts first in the one leaf of a tiny input.
  Solver<float> tiny(device(), laplace, {.tolerance = 1e-5});
  tiny.set_points(
      joined({{-1e12, -1e12, -1e12}}, moved(make_points(Shape::cube, 100), 0.1, {0.3, 0.3, 0.3})));
  tiny.expect_accurate(signed_charges(101));

  // Targets in double, a third of a float's spacing from sources that came in float.
  solver.float_points = true;
  solver.set_points(moved(cube, 1, {8, 8, 8}));
  solver.expect_accurate_far_field();
  solver.float_points = false;
  solver.set_targets(moved(cube, 1, {8 + 3e-7, 8, 8}));
  solver.expect_accurate_far_field();
}

TEST_P(Plans, TakeAnyUnitOfLength) {
  Solver<double> in_double(device(), laplace, with_gradient);
  Solver<float> in_float(device(), laplace, with_gradient);
  for (const double unit : {1e-80, 1e90}) {
    in_double.set_points(moved(cube, unit));
    in_double.expect_accurate_far_field();
  }
  for (const double unit : {1e-9, 1e12}) {
    in_float.set_points(moved(cube, unit));
    in_float.expect_accurate_far_field();
  }
}

TEST_P(Plans, GrowTreesDeeperThanOneKeyHolds) {
  Solver<double> solver(device(), laplace, with_gradient);
  for (const int level : {22, 43, 55}) {
    SCOPED_TRACE(level);
    const double size = std::ldexp(1, -level);
    solver.set_points(joined(sphere, moved(cube, size)));
    solver.expect_accurate_far_field();
    EXPECT_GT(solver.fmm.levels().back().level, level);
    EXPECT_LT(solver.fmm.near_pair_count(), 2700 * 2700 / 4);
    // Each of these is judged on its own scale.
    for (const double scale : {size, 0.9}) {
      solver.set_targets(moved(cluster, scale));
      solver.expect_accurate_far_field();
    }
  }
}

TEST_P(Plans, ObeyAnOrderARankAndALeafSize) {
  const auto error_with = [&](int order, std::optional<int> rank) {
    Solver<double> solver(device(), laplace, {.order = order, .rank = rank, .leaf_size = 24});
    solver.set_points(cube);
    EXPECT_GT(solver.m2l_pairs(), 0);
    for (const LevelReport& level : solver.fmm.levels()) {
      EXPECT_EQ(level.order, order);
      EXPECT_EQ(level.rank, rank ? std::min(*rank, order * order * order) : level.rank);
    }
    return relative_error(solver.apply(charges).potential, solver.exact(charges).potential);
  };
  EXPECT_LT(10 * error_with(6, {}), error_with(3, {}));
  EXPECT_LT(10 * error_with(6, 60), error_with(6, 1));
  EXPECT_LT(error_with(3, 1000), 1e-2);

  Solver<double> finest(device(), laplace, {.tolerance = 1e-3, .leaf_size = 1});
  Solver<double> coarsest(device(), laplace, {.tolerance = 1e-3, .leaf_size = INT64_MAX});
  finest.set_points(cube);
  coarsest.set_points(cube);
  finest.expect_accurate_far_field();
  EXPECT_LT(finest.fmm.near_pair_count(), 2000 * 100);
  EXPECT_EQ(coarsest.fmm.near_pair_count(), 2000 * 2000);
}

TEST_P(Plans, KeepFullPrecisionOnRequest) {
  Solver<float> solver(device(), laplace, {.reduced_precision = false, .leaf_size = 24});
  solver.set_points(cube);
  solver.expect_accurate_far_field();
  for (const LevelReport& level : solver.fmm.levels()) {
    EXPECT_EQ(level.full_precision_rank, level.rank);
  }
}

TEST_P(Plans, ExportThePairsThatTheFarFieldLacks) {
  Solver<double> solver(device(), softened, unreduced);
  solver.set_points(cluster);
  expect_parts_to_add_up(solver);
  EXPECT_LT(solver.fmm.near_pair_count(), 2000 * 2000 / 2);
  solver.set_targets(sphere);
  expect_parts_to_add_up(solver);
  solver.set_points(cube, moved(sphere, 0.1, {5, 0, 0}));
  expect_parts_to_add_up(solver);
  solver.set_points({}, sphere);
  EXPECT_EQ(near_rows(solver), Rows(700));

  Solver<double> in_float(device(), softened, quick);
  in_float.set_points(cluster);
  expect_parts_to_add_up(in_float, 1e-6);
}

TEST_P(Plans, CountPairsWithinTheRadiusAsNear) {
  const Points targets = make_points(Shape::plummer, 300, 5);
  for (const double radius : {0.01, 0.1, 3.0}) {
    Solver<double> solver(
        device(), softened,
        {.tolerance = 1e-3, .near_radius = radius, .reduced_precision = false, .leaf_size = 4});
    solver.set_points(cluster, targets);
    const Rows rows = near_rows(solver);
    int missing = 0;
    for (std::size_t i = 0; i < targets.size(); ++i) {
      const auto [x, y, z] = targets[i];
      for (int j = 0; j < 2000; ++j) {
        const double distance = norm(x - cluster[j][0], y - cluster[j][1], z - cluster[j][2]);
        missing += distance <= radius && !std::ranges::binary_search(rows[i], j) ? 1 : 0;
      }
    }
    EXPECT_EQ(missing, 0) << radius;
    EXPECT_EQ(solver.m2l_pairs() > 0, radius < 1);
    expect_parts_to_add_up(solver);
  }
}

TEST_P(Plans, DropTheOwnTermButNotATwin) {
  Solver<double> whole(device(), softened, unreduced);
  Solver<double> solver(
      device(), softened,
      {.tolerance = 1e-3, .exclude_self = true, .reduced_precision = false, .leaf_size = 24});
  Points points = cluster;
  std::copy_n(cluster.begin(), 100, points.begin() + 100);
  whole.set_points(points);
  solver.set_points(points);
  Fields expected = whole.apply(charges);
  for (int i = 0; i < 2000; ++i) expected.potential[i] -= 50 * charges[i];
  expect_close(solver.apply(charges), expected, 1e-13);
  expect_parts_to_add_up(solver);
  EXPECT_LT(solver.estimate_error(charges, expected, 300).potential, 1e-3);
}

TEST_P(Plans, TakeNewTargetsAnywhere) {
  Values sizes = charges;
  for (double& size : sizes) size = std::abs(size);
  for (const Kernel& kernel : {laplace, Kernel::yukawa(0.5)}) {
    Solver<double> solver(device(), kernel, quick);
    solver.set_points(cluster);
    for (const Points& targets :
         {sphere, Points(cluster.begin(), cluster.begin() + 20), make_points(Shape::cube, 6000),
          moved(sphere, 3, {-1, -1, -1}), cluster, Points{{-9, 0, 0}}, Points(500, cluster[7])}) {
      SCOPED_TRACE(kernel.traits().name + " at " + std::to_string(targets.size()) + " targets");
      solver.set_targets(targets);
      // One sign, since signed charges can cancel at a single place.
      solver.expect_accurate(sizes);
      // Targets at a few places may be summed directly.
      EXPECT_TRUE(targets.size() < 100 || targets[0] == targets[499] || solver.m2l_pairs() > 0);
    }
    solver.set_targets({});
    EXPECT_EQ(solver.apply(charges), Fields{});
    solver.set_points(cube);
    solver.expect_accurate_far_field();
  }
}

// A cell of level 2 has 8 targets and up to 84,000 sources around it, and one of level 3 has
// 10,500.
TEST_P(Plans, LeaveSparseTargetsInCoarseCellsUnlessOneWarpWouldSumThem) {
  const int targets = 512;
  Fmm<double> fmm(device(), laplace, {.tolerance = 1e-2, .leaf_size = 1000});
  fmm.set_points(make_points(Shape::cube, 200'000), make_points(Shape::cube, targets, 2));
  EXPECT_EQ(fmm.near_pair_count() / targets < 20'000, device().is_cuda());
}

TEST_P(Plans, ReuseMemoryAndOperatorsAsPointsDrift) {
  for (const Kernel& kernel : {laplace, softened}) {
    const auto allocator = std::make_shared<CountingAllocator>(device());
    Solver<float> solver(device(allocator), kernel, quick);
    std::int64_t calls = 0;
    for (int step = 0; step < 20; ++step) {
      // The first calls fill a pool that holds both the old tree and the new.
      if (step == 5) calls = allocator->calls;
      solver.set_points(moved(cube, 1 + 1e-5 * step, {0.01 * step, 0, 0}));
    }
    EXPECT_EQ(allocator->calls, calls) << kernel.traits().name;
    solver.expect_accurate_far_field();
  }
}

TEST_P(Plans, EstimateTheTrueError) {
  Solver<float> solver(device(), laplace, {.derivatives = true, .order = 3, .leaf_size = 24});
  const Values two_rhs = signed_charges(4000);
  solver.set_points(cube, make_points(Shape::lattice, 3000));
  Fields fields = solver.apply(two_rhs);
  const Fields exact = solver.exact(two_rhs);
  const double potential = relative_error(fields.potential, exact.potential);
  const double gradient = relative_error(fields.gradient, exact.gradient);
  const ErrorEstimate everywhere = solver.estimate_error(two_rhs, fields, INT64_MAX);
  EXPECT_NEAR(everywhere.potential / potential, 1, 1e-6);
  EXPECT_NEAR(everywhere.gradient / gradient, 1, 1e-6);
  EXPECT_NEAR(solver.estimate_error(two_rhs, fields, 300).potential / potential, 1, 0.3);
  EXPECT_EQ(solver.estimate_error(two_rhs, {fields.potential, {}}, 300).gradient, 0);
  EXPECT_EQ(solver.estimate_error(two_rhs, {{}, fields.gradient}, 300).potential, 0);

  // The last targets of the second right-hand side lie in one slab.
  std::fill(fields.potential.end() - 200, fields.potential.end(), 0);
  EXPECT_GT(solver.estimate_error(two_rhs, fields, 300).potential, 10 * potential);
  fields.gradient.back() = NAN;
  EXPECT_TRUE(std::isnan(solver.estimate_error(two_rhs, fields, INT64_MAX).gradient));
}

TEST_P(Plans, RepeatTheirBitsWithAnyThreads) {
  Solver<float> solver(device(), laplace, with_gradient);
  solver.set_points(cluster);
  const Fields first = solver.apply(charges);
  const int threads = omp_get_max_threads();
  for (const int count : {1, 5, threads}) {
    omp_set_num_threads(count);
    solver.apply(Values(2000, NAN));
    EXPECT_EQ(solver.apply(charges), first);
    solver.set_points(cube, sphere);
    solver.set_points(cluster);
    EXPECT_EQ(solver.apply(charges), first);
  }
}

TEST_P(Plans, AddUpTheSecondsOfEachStage) {
  Solver<double> solver(device(), laplace, quick);
  solver.set_points(cluster);
  StageSeconds seconds{1, 1, 1, 1, 1, 1, 1};
  EXPECT_EQ(solver.apply(charges, {.seconds = &seconds}), solver.apply(charges));
  const auto [gather, p2m, m2m, m2l, l2l, l2p, p2p] = seconds;
  for (const double stage : {gather, p2m, m2m, m2l, l2l, l2p, p2p}) EXPECT_GT(stage, 1);
}

FARFOLD_ON_EACH_DEVICE(Plans);

}  // namespace
}  // namespace farfold::test

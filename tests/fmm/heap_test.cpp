// Many points at one place.

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "fmm/oracle.hpp"
#include "support/devices.hpp"

#if FARFOLD_WITH_CUDA
#include "support/streams.hpp"
#endif

namespace farfold::test {
namespace {

constexpr double tolerance = 1e-4;

/// 300 distinct points, and then so many copies of the first few, in a random order.
Points with_heaps(std::initializer_list<int> sizes, std::uint64_t seed = 1) {
  Points points = make_points(Shape::cube, 300, seed);
  std::size_t next = 10;
  for (const int size : sizes) points.insert(points.end(), size, Point(points[next++]));
  std::ranges::shuffle(points, std::mt19937_64(seed));
  return points;
}

Values sum_of(Values a, const Values& b) {
  std::ranges::transform(a, b, a.begin(), std::plus());
  return a;
}

/// Of charges and dipoles together.
Fields exact_fields(const Physics& physics, const Points& sources, const Points& targets,
                    const Values& charges, const Values& dipoles) {
  const auto [a, b] = sum_exactly(physics, sources, targets, charges, dipoles);
  return {sum_of(a.potential, b.potential), sum_of(a.gradient, b.gradient),
          sum_of(a.hessian, b.hessian)};
}

using Heaps = DeviceTest;

TEST_P(Heaps, GiveEveryFieldOfChargesAndDipoles) {
  const Points sources = with_heaps({6, 7, 8, 250});
  const Points targets = joined(with_heaps({20, 100}, 2), with_heaps({30, 0, 0, 30}));
  for (const char* name : {"laplace", "gaussian", "helmholtz", "stokeslet"}) {
    const Physics physics = physics_named(name);
    Solver<double> solver(device(), physics.kernel,
                          {.tolerance = 1e-3, .derivatives = true, .leaf_size = 20});
    solver.problem.hessian = true;
    const Values charges = signed_charges(sources.size() * physics.sources);
    const Values dipoles = signed_charges(3 * charges.size(), 3);
    for (const bool separate : {false, true}) {
      SCOPED_TRACE(name + std::string(separate ? " with targets" : ""));
      solver.set_points(sources, separate ? std::optional(targets) : std::nullopt);
      expect_close(solver.product(charges, dipoles),
                   exact_fields(physics, sources, solver.problem.receivers(), charges, dipoles),
                   1e-3);
      EXPECT_GT(solver.m2l_pairs(), 0);
    }
  }
}

TEST_P(Heaps, AreSourcesOfTheTranspose) {
  const Points sources = with_heaps({9, 300});
  const Points targets = with_heaps({40, 1500, 12});
  Solver<double> solver(device(), Kernel::plummer(0.05), {.tolerance = tolerance, .leaf_size = 20});
  solver.set_points(sources, targets);
  const Values charges = signed_charges(targets.size());
  const auto plummer = [](const Point& r) {
    return std::array<double, 4>{1 / std::hypot(std::hypot(r[0], r[1], r[2]), 0.05)};
  };
  EXPECT_LT(relative_error(solver.apply_transposed(charges).potential,
                           plain_sum(plummer, targets, sources, charges).potential),
            tolerance);
}

// The direct sum knows no heaps. Seven right-hand sides go in batches of 4, 2 and 1, if they fit.
TEST_P(Heaps, DropOnlyTheOwnTermWithExcludeSelf) {
  const Points points = with_heaps({8, 40, 1100});
  const Matrix shear = {{{1, 0.5, 0}, {-0.25, 0.75, 0.125}, {0.25, 0, 1.25}}};
  for (const Physics& physics :
       {physics_named("gaussian"), physics_named("plummer").with_anisotropy(shear)}) {
    for (const bool derivatives : {false, true}) {
      Solver<double> solver(device(), physics.kernel,
                            {.tolerance = tolerance,
                             .derivatives = derivatives,
                             .exclude_self = true,
                             .right_hand_sides = 7,
                             .leaf_size = 20});
      solver.problem.hessian = derivatives;
      solver.set_points(points);
      const Values charges = signed_charges(7 * points.size());
      const Values dipoles = signed_charges(derivatives ? 3 * charges.size() : 0, 3);
      const Fields fields = solver.product(charges, dipoles);
      expect_close(
          fields,
          sum_directly<double>(Device::cpu(), physics.kernel, solver.problem, charges, dipoles),
          tolerance);
      EXPECT_EQ(solver.product(charges, dipoles), fields);
    }
  }
}

TEST_P(Heaps, HaveAllTheirNearPairsListed) {
  const Points sources = with_heaps({8, 30, 200});
  const Values charges = signed_charges(sources.size());
  for (const bool separate : {false, true}) {
    Solver<double> solver(device(), Kernel::plummer(0.05),
                          {.tolerance = tolerance, .exclude_self = !separate, .leaf_size = 10});
    solver.set_points(sources, separate ? std::optional(with_heaps({50, 0, 9})) : std::nullopt);
    const Points& targets = solver.problem.receivers();
    auto offsets = copy_to(device(), std::vector<std::int64_t>(targets.size() + 1));
    auto columns = copy_to(device(), std::vector<std::int32_t>(solver.fmm.near_pair_count(), -1));
    solver.fmm.near_pairs(offsets, columns);
    const std::vector<std::int64_t> rows = offsets.to_host();
    const std::vector<std::int32_t> listed = columns.to_host();
    Values sum = solver.apply(charges, {.far_field_only = true}).potential;
    for (std::size_t i = 0; i < targets.size(); ++i) {
      for (std::int64_t k = rows[i]; k < rows[i + 1]; ++k) {
        const Point& x = targets[i];
        const Point& y = sources.at(listed[k]);
        const double r = std::hypot(x[0] - y[0], x[1] - y[1], x[2] - y[2]);
        sum[i] += charges[listed[k]] / std::hypot(r, 0.05);
      }
    }
    EXPECT_LT(relative_error(sum, solver.exact(charges).potential), tolerance);
    EXPECT_GT(solver.m2l_pairs(), 0);
  }
}

TEST_P(Heaps, MeetTheirImagesInAPeriodicBox) {
  // Some copies are given a period away.
  const Points points = joined(Points(100, {0.25, 0.5, 0.5}), Points(100, {1.25, 0.5, -0.5}));
  Solver<double> solver(
      device(), Kernel::laplace(),
      {.tolerance = tolerance, .period = {1, 1, 1}, .neutralise = true, .leaf_size = 64});
  solver.set_points(points);
  // Wigner's simple cubic crystal.
  EXPECT_LT(relative_error(solver.apply(ones(200)).potential, Values(200, 200 * -2.837297479481)),
            tolerance);
}

TEST_P(Heaps, AreNotMadeOfPointsThatOnlyShareAKey) {
  Points points = joined(Points(20, {0, 0, 0}), Points(20, {1e-30, 0, 0}));
  points = joined(joined(points, Points(20, {0, 0, 0})), {{1, 1, 1}, {-1, -1, -1}});
  Solver<double> solver(device(), Kernel::laplace(), {.tolerance = tolerance, .leaf_size = 20});
  solver.set_points(points);
  const Values potential = solver.apply(ones(points.size())).potential;
  for (int i = 0; i < 60; ++i) EXPECT_NEAR(potential[i] / 1e30, i / 20 == 1 ? 40 : 20, 1e-9);
}

// Their leaves are cut into pieces, and a GPU packs their fields before it scatters them.
TEST_P(Heaps, LieAmongManyTargetsInLargeLeaves) {
  const Points sources = make_points(Shape::cube, 60, 4);
  const Points targets = joined(with_heaps({40, 1500}), make_points(Shape::cube, 210'000, 5));
  Solver<float> solver(device(), Kernel::laplace(),
                       {.tolerance = 1e-2, .derivatives = true, .leaf_size = 4});
  solver.set_points(moved(sources, 0.1, {1.5, 0, 0}), targets);
  for (const std::size_t nrhs : {1, 2}) {
    const Values charges = signed_charges(nrhs * sources.size());
    expect_close(solver.apply(charges, {.check = false}), solver.exact(charges), 1e-2);
  }
  EXPECT_GT(solver.m2l_pairs(), 0);
}

// Pair by pair this would take 10^12 of them, and lose digits.
TEST_P(Heaps, SumAMillionChargesInFloat) {
  constexpr int count = 1'000'000;
  Solver<float> solver(device(), Kernel::gaussian(1), {.tolerance = 1e-3, .exclude_self = true});
  solver.float_points = true;
  solver.set_points(Points(count, {0.5, 0.25, 1}));
  const double charge = 0.1F;
  EXPECT_LT(relative_error(solver.apply(Values(count, charge)).potential,
                           Values(count, (count - 1) * charge)),
            2e-7);
  EXPECT_EQ(solver.fmm.near_pair_count(), std::int64_t{count} * (count - 1));
}

FARFOLD_ON_EACH_DEVICE(Heaps);

#if FARFOLD_WITH_CUDA
TEST(HeapsOn_cuda, AreSummedInAGraph) {
  FARFOLD_NEED_GPU();
  Solver<double> solver(Device::cuda(), Kernel::plummer(0.05),
                        {.tolerance = tolerance, .exclude_self = true, .leaf_size = 20});
  solver.set_points(with_heaps({8, 1500}));
  const Values charges = signed_charges(solver.problem.sources.size());
  const Fields expected = solver.expect_accurate(charges);
  Arrays<double> arrays(solver.device, charges, {}, {Values(charges.size()), {}});
  const OwnStream stream;
  const Graph graph(stream,
                    [&] { solver.fmm.apply(arrays.inputs(), arrays.outputs(), stream.get()); });
  for (int launch = 0; launch < 2; ++launch) graph.launch();
  check(cudaStreamSynchronize(stream.get()));
  EXPECT_EQ(arrays.fields(), expected);
}
#endif

}  // namespace
}  // namespace farfold::test

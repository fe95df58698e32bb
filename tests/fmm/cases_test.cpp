// Inputs that break fast multipole methods. The constants are exact sums over unit charges.

#include <gtest/gtest.h>
#include <omp.h>
#include <sys/mman.h>

#include <algorithm>
#include <cmath>
#include <memory>
#include <thread>

#include "farfold/formula.hpp"
#include "farfold/octree.hpp"
#include "fmm/functors.hpp"
#include "fmm/harness.hpp"
#include "support/allocators.hpp"
#include "support/arrays.hpp"
#include "support/devices.hpp"
#include "support/errors.hpp"

namespace farfold::test {
namespace {

constexpr double tolerance = 1e-5;
constexpr std::size_t grid_size = 4913;

/// The tolerance bounds the norm over all targets, so one value gets ten times as much.
void expect_value(double value, double exact) {
  EXPECT_NEAR(value, exact, 10 * tolerance * std::abs(exact));
}

class Cases : public DeviceTest {
 protected:
  /// Runs `body` with the default leaf size and with a small one, which must reach M2L.
  template <class Real = double, class Body>
  static void with_each_leaf_size(const Kernel& kernel, FmmOptions options, Body body) {
    options.tolerance = tolerance;
    for (const auto leaf_size : leaf_sizes) {
      SCOPED_TRACE(leaf_size ? "small leaves" : "default leaves");
      options.leaf_size = leaf_size;
      Solver<Real> solver(device(), kernel, options);
      body(solver);
      EXPECT_TRUE(!leaf_size || solver.m2l_pairs() > 0);
    }
  }

  /// Unit charges must give the direct sum, and the `known` potentials by target.
  static void expect_potentials(const Kernel& kernel, const Problem& problem,
                                const std::vector<std::pair<std::size_t, double>>& known) {
    with_each_leaf_size(kernel, {}, [&](Solver<double>& solver) {
      solver.set_points(problem.sources, problem.targets);
      const Values u = solver.expect_accurate(ones(problem.sources.size())).potential;
      for (const auto& [target, exact] : known) expect_value(u.at(target), exact);
    });
  }

  const Kernel laplace = Kernel::laplace();
};

TEST_P(Cases, OnePointAndThenSix) {
  Solver<double> solver(device(), laplace, {});
  solver.set_points({{1, 2, 3}});
  EXPECT_EQ(solver.apply({1}).potential, Values{0});
  solver.set_points({{1, 0, 0}, {-1, 0, 0}, {0, 1, 0}, {0, -1, 0}, {0, 0, 1}, {0, 0, -1}});
  EXPECT_LT(relative_error(solver.apply(ones(6)).potential, Values(6, 3.328427124746)), 1e-12);
}

TEST_P(Cases, NoSourcesOrNoTargets) {
  const Points three = {{0, 0, 0}, {1, 0, 0}, {0, 2, 0}};
  for (const auto leaf_size : leaf_sizes) {
    Solver<double> solver(device(), laplace,
                          {.tolerance = 1e-2, .derivatives = true, .leaf_size = leaf_size});
    solver.set_points({}, three);
    EXPECT_EQ(solver.apply({}), (Fields{Values(3), Values(9)}));
    solver.set_points(grid(), Points{});
    EXPECT_EQ(solver.apply(ones(grid_size)), Fields{});
    solver.set_points({}, Points{});
    EXPECT_EQ(solver.apply({}), Fields{});
    solver.set_points({});
    EXPECT_EQ(solver.apply({}), Fields{});
    EXPECT_EQ(solver.fmm.near_pair_count(), 0);
    EXPECT_EQ(solver.estimate_error({}, {}, 10).potential, 0);
  }
}

TEST_P(Cases, ManyCopiesOfOnePoint) {
  Values exact(5000, 0.5);
  exact.push_back(2500);
  for (const auto leaf_size : leaf_sizes) {
    Solver<double> solver(device(), laplace, {.tolerance = tolerance, .leaf_size = leaf_size});
    solver.set_points(with(Points(5000), {2, 0, 0}));
    const Values u = solver.apply(ones(5001)).potential;
    EXPECT_LT(relative_error(u, exact), tolerance);
    expect_value(u.front(), 0.5);
  }
}

TEST_P(Cases, TargetsThatCopyTheSources) {
  with_each_leaf_size(laplace, {.derivatives = true}, [](Solver<double>& solver) {
    solver.set_points(grid(), grid());
    const Fields fields = solver.expect_accurate(ones(grid_size));
    expect_value(fields.potential[0], corner_potential);
    for (int axis = 0; axis < 3; ++axis) expect_value(fields.gradient[axis], 18.83417368814);
  });
  Solver<double> regular(device(), Kernel::gaussian(std::sqrt(0.5)), {});
  regular.set_points({{3, 3, 3}}, Points{{3, 3, 3}});
  EXPECT_EQ(regular.apply({1}).potential, Values{1});
}

TEST_P(Cases, PointsOnTheFacesOfCells) {
  std::vector<std::pair<std::size_t, double>> corners;
  for (const int corner : {0, 1, 17, 18, 289, 290, 306, 307}) {
    corners.emplace_back(16 * corner, corner_potential);
  }
  expect_potentials(laplace, {grid()}, corners);
  expect_potentials(laplace, {lattice(64, 64, 0)}, {{0, 117.4669309565}});
  expect_potentials(laplace, {lattice(4096, 0, 0)}, {{0, 8.895103896966}});
}

TEST_P(Cases, PointsOnTheNodesAndCentreOfALeaf) {
  with_each_leaf_size(laplace, {.derivatives = true}, [](Solver<double>& solver) {
    // The added points lie inside the grid, so they leave its root and its order as they are.
    solver.set_points(grid());
    ASSERT_GT(solver.m2l_pairs(), 0);
    const Octree tree(solver.problem.sources);
    const LevelReport& leaves = solver.fmm.levels().back();
    const double half_width = std::ldexp(tree.root_width(), -leaves.level - 1);
    Point centre = tree.origin();
    for (double& x : centre) x += 3 * half_width;
    // A diagonal has each node along each axis, and is too few points to split the leaf.
    Points extra = {centre};
    for (const double node : chebyshev_nodes(leaves.order)) {
      extra.push_back(moved({{node, node, -node}}, half_width, centre)[0]);
    }
    solver.set_points(joined(grid(), extra));
    solver.expect_accurate_far_field();
  });
}

TEST_P(Cases, DistantOutlier) {
  expect_potentials(laplace, {with(grid(), {1e12, 0, 0})},
                    {{0, corner_potential}, {grid_size, 4.913e-9}});
}

TEST_P(Cases, DistantOutlierLeavesAMillionPointsFewNearPairs) {
  constexpr int count = 1'000'000;
  Solver<double> solver(device(), laplace, {.tolerance = 1e-3});
  solver.set_points(with(make_points(Shape::cube, count), {1e12, 0, 0}));
  ASSERT_LT(solver.fmm.near_pair_count(), std::int64_t{count} * 5000);
  const Values charges = ones(count + 1);
  const Fields fields = solver.apply(charges);
  EXPECT_LT(solver.estimate_error(charges, fields, 200).potential, 1e-3);
  EXPECT_NEAR(fields.potential.back(), 1e-6, 1e-8);
}

TEST_P(Cases, TargetsInsideAndBeyondTheSources) {
  expect_potentials(laplace, {grid(), Points{{0.5, 0.5, 0.5}, {100, 0, 0}}},
                    {{0, 399.3638261812}, {1, 53.00209224668}});
}

TEST_P(Cases, PointsThatAreNotFinite) {
  with_each_leaf_size(laplace, {}, [](Solver<double>& solver) {
    solver.set_points(grid());
    int axis = 0;
    for (const double bad : {NAN, INFINITY, -INFINITY}) {
      Points points = grid();
      points[17][axis] = points[4000][axis] = bad;
      solver.float_points = ++axis == 2;
      EXPECT_THAT([&] { solver.set_points(points); },
                  fails_with(ErrorCode::not_finite, "sources[17]"));
      EXPECT_THAT([&] { solver.set_points(grid(), points); },
                  fails_with(ErrorCode::not_finite, "targets[17]"));
      EXPECT_THAT([&] { solver.set_targets(points); },
                  fails_with(ErrorCode::not_finite, "targets[17]"));
    }
    expect_value(solver.expect_accurate(ones(grid_size)).potential[0], corner_potential);
  });
}

TEST_P(Cases, TwoHundredRightHandSides) {
  Values charges;
  for (int rhs = 0; rhs < 200; ++rhs) charges.insert(charges.end(), grid_size, rhs);
  const int threads = omp_get_max_threads();
  omp_set_num_threads(8);
  with_each_leaf_size(laplace, {}, [&](Solver<double>& solver) {
    solver.set_points(grid());
    const Values u = solver.apply(charges).potential;
    for (int rhs = 0; rhs < 200; ++rhs) {
      expect_value(u[rhs * grid_size], rhs * corner_potential);
    }
  });
  omp_set_num_threads(threads);
}

TEST(HugeStride, KeepsRightHandSidesApart) {
  // Address space alone: only the pages at both ends are touched.
  constexpr std::int64_t stride = (std::int64_t{1} << 31) + 8;
  constexpr std::int64_t size = stride + grid_size;
  constexpr std::size_t bytes = (size + grid_size) * sizeof(float);
  void* const memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  ASSERT_NE(memory, MAP_FAILED);
  const std::shared_ptr<void> owner(memory, [](void* first) { munmap(first, bytes); });
  auto* const charges = static_cast<float*>(memory);
  float* const potential = charges + grid_size;
  std::fill_n(charges, grid_size, 1);
  std::fill_n(charges + stride, grid_size, 2);
  for (const auto leaf_size : leaf_sizes) {
    Solver<float> solver(Device::cpu(), Kernel::laplace(),
                         {.tolerance = tolerance, .leaf_size = leaf_size});
    solver.set_points(grid());
    potential[0] = potential[stride] = 0;
    solver.fmm.apply({{charges, size, stride}}, {.potential = {potential, size, stride}});
    expect_value(potential[0], corner_potential);
    expect_value(potential[stride], 2 * corner_potential);
    EXPECT_GT(solver.m2l_pairs(), 0);
  }
}

TEST_P(Cases, PaddedArrays) {
  constexpr std::size_t stride = grid_size + 7;
  Values padded(2 * stride, NAN);
  std::fill_n(padded.begin(), grid_size, 1);
  std::fill_n(padded.begin() + stride, grid_size, 2);
  with_each_leaf_size(laplace, {}, [&](Solver<double>& solver) {
    solver.set_points(grid());
    const auto charges = copy_to(device(), padded);
    auto potential = copy_to(device(), Values(2 * stride, -1));
    auto gradient = copy_to(device(), Points(2 * stride + 2, {-1, -1, -1}));
    solver.fmm.apply({{charges.data(), charges.size(), stride}},
                     {{potential.data(), potential.size(), stride},
                      {gradient.data(), gradient.size(), stride + 1}});
    const Values u = potential.to_host();
    const Points g = gradient.to_host();
    expect_value(u[0], corner_potential);
    expect_value(u[stride], 2 * corner_potential);
    EXPECT_EQ(g[stride + 1], moved({g[0]}, 2)[0]);
    EXPECT_EQ(std::ranges::count(u, -1), 2 * 7);
    EXPECT_EQ(std::ranges::count(g, Point{-1, -1, -1}), 2 * 8);
  });
}

TEST_P(Cases, TwoKernelsUnderOneName) {
  expect_potentials(Kernel::yukawa(0.1), {grid()}, {{0, 113.0424351365}});
  expect_potentials(Kernel::yukawa(0.2), {grid()}, {{0, 46.53418491772}});
}

TEST_P(Cases, KernelWithoutSymmetry) {
  expect_potentials(kernel_for(device(), Lopsided{0}, {.homogeneity = -2}), {grid()},
                    {{0, -56.50252106443}, {16 * 289, -18.83417368814}});
}

TEST_P(Cases, KernelWithAKink) {
  for (const double asked : {1e-2, 1e-3, tolerance}) {
    for (const auto leaf_size : leaf_sizes) {
      Solver<double> solver(device(), kernel_for(device(), Radial{Radial::cone}),
                            {.tolerance = asked, .leaf_size = leaf_size});
      solver.set_points(grid());
      EXPECT_NEAR(solver.expect_accurate(ones(grid_size)).potential[0], 173.9790116042,
                  10 * asked * 174);
      solver.expect_accurate(signed_charges(grid_size));
    }
  }
}

TEST_P(Cases, KernelThatGrowsWithDistance) {
  expect_potentials(kernel_for(device(), Radial{Radial::thin_plate}, {.at_zero = 0}), {grid()},
                    {{0, 3714896.213175}});
}

TEST_P(Cases, TracedKernelsUnderOneName) {
  const auto screened = [](double kappa) {
    return trace_radial_kernel([kappa](const Formula& r) { return exp(-kappa * r) / r; });
  };
  const auto lopsided = [](const Formula& x, const Formula& y, const Formula& z) {
    return (x + 2 * y) * pow(x * x + y * y + z * z, -1.5);
  };
  const auto thin_plate = [](const Formula& r) { return r * r * log(r); };
  for (const auto& [kernel, exact] : {std::pair{screened(0.1), 113.0424351365},
                                      {screened(0.2), 46.53418491772},
                                      {trace_kernel(lopsided), -56.50252106443},
                                      {trace_radial_kernel(thin_plate), 3714896.213175}}) {
    Solver<double> solver(device(), kernel, {.tolerance = 1e-3, .leaf_size = 20});
    solver.set_points(grid());
    EXPECT_NEAR(solver.expect_accurate(ones(grid_size)).potential[0] / exact, 1, 1e-2);
    EXPECT_GT(solver.m2l_pairs(), 0);
  }
}

TEST_P(Cases, PointsInsideAWiderArrayAreRefused) {
  Values table(7 * grid_size, NAN);
  for (double* row = table.data(); const Point& point : grid()) {
    row = std::ranges::copy(point, row).out + 4;
  }
  const AnyPoints strided(reinterpret_cast<const Point*>(table.data()), grid_size, 7);
  Fmm<double> fmm(device(), laplace);
  EXPECT_THAT([&] { fmm.set_points(strided); }, fails_with(ErrorCode::invalid_argument, "stride"));
}

TEST_P(Cases, TenApplicationsOfOnePlan) {
  for (const auto leaf_size : leaf_sizes) {
    const auto allocator = std::make_shared<CountingAllocator>(device());
    Solver<double> solver(device(allocator), laplace,
                          {.tolerance = tolerance, .leaf_size = leaf_size});
    solver.set_points(grid());
    const std::int64_t calls = allocator->calls;
    for (int k = 1; k <= 10; ++k) {
      expect_value(solver.apply(Values(grid_size, k)).potential[0], k * corner_potential);
    }
    EXPECT_EQ(allocator->calls, calls);
    EXPECT_GT(solver.m2l_pairs(), 0);
  }
}

TEST_P(Cases, PointsMovedBeyondTheOldBox) {
  with_each_leaf_size(laplace, {}, [](Solver<double>& solver) {
    solver.set_points(grid());
    solver.set_points(moved(grid(), 2, {100, 0, 0}));
    expect_value(solver.apply(ones(grid_size)).potential[0], corner_potential / 2);
    solver.expect_accurate_far_field();
  });
}

TEST_P(Cases, AThousandCyclesKeepMemoryFlat) {
  const auto allocator = std::make_shared<CountingAllocator>(device());
  for (int plan = 0; plan < 20; ++plan) {
    ASSERT_EQ(allocator->live_bytes, 0);
    Solver<float> solver(device(allocator), laplace, {.tolerance = 0.1, .leaf_size = 16});
    std::size_t early = 0;
    for (int cycle = 0; cycle < 50; ++cycle) {
      solver.set_points(make_points(Shape::cube, 500, 50 * plan + cycle));
      ASSERT_GT(solver.apply(ones(500)).potential[0], 0);
      if (cycle < 10) early = std::max(early, allocator->live_bytes);
    }
    EXPECT_GT(solver.m2l_pairs(), 0);
    EXPECT_LE(allocator->live_bytes, early + early / 4);
  }
}

TEST_P(Cases, EightThreadsPlanFromCold) {
  for (const auto leaf_size : leaf_sizes) {
    const auto plan = [&] {
      Solver<double> solver(device(), laplace, {.tolerance = 1e-3, .leaf_size = leaf_size});
      solver.set_points(grid());
      EXPECT_NEAR(solver.apply(ones(grid_size)).potential[0] / corner_potential, 1, 1e-2);
      EXPECT_GT(solver.m2l_pairs(), 0);
    };
    std::array<std::jthread, 8> threads;
    for (std::jthread& thread : threads) thread = std::jthread(plan);
    threads = {};
#pragma omp parallel num_threads(8)
    plan();
  }
}

FARFOLD_ON_EACH_DEVICE(Cases);

class ThinInputs : public DeviceTest {};

TEST_P(ThinInputs, OnALineMeetTheToleranceWithKernelsThatGrow) {
  // A line has only the nearest offsets, where such a kernel is smallest.
  for (const int k : {1, 2, 3}) {
    Solver<double> solver(device(), Kernel::polyharmonic(k), {.tolerance = 1e-3, .leaf_size = 60});
    solver.set_points(make_points(Shape::line, 1000));
    for (int seed = 0; seed < 20; ++seed) solver.expect_accurate(signed_charges(1000, seed));
  }
}

TEST_P(ThinInputs, InTinyLeavesMeetTheToleranceWithASteepKernel) {
  Solver<double> solver(device(), Kernel::yukawa(25), {.tolerance = 1e-3, .leaf_size = 4});
  solver.set_points(make_points(Shape::lattice, 729));
  solver.expect_accurate_far_field();
}

FARFOLD_ON_EACH_DEVICE(ThinInputs);

}  // namespace
}  // namespace farfold::test

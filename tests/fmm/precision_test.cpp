// Arrays in double, with arithmetic in float.

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "farfold/formula.hpp"
#include "fmm/oracle.hpp"
#include "support/devices.hpp"

namespace farfold::test {
namespace {

constexpr FmmApplyOptions unchecked = {.check = false};
constexpr FmmOptions coarse = {.tolerance = 1e-3, .leaf_size = 20};

/// Whether no value has more digits than a float, whatever its size.
bool came_from_floats(const Values& values) {
  return std::ranges::all_of(values, [](double value) {
    int exponent = 0;
    const double bits = std::ldexp(std::frexp(value, &exponent), 24);
    return bits == std::floor(bits);
  });
}

Values times(Values values, double factor) {
  for (double& value : values) value *= factor;
  return values;
}

class Arithmetic : public DeviceTest {
 protected:
  Points points = moved(make_points(Shape::cube, 1500), 0.7, {0.1, 0.2, 0.3});
  Values charges = signed_charges(points.size());
};

TEST_P(Arithmetic, FollowsTheTolerance) {
  for (const auto& [options, in_float] : {
           std::pair{coarse, true},
           {{.tolerance = 1e-5, .leaf_size = 20}, true},
           {{.tolerance = 5e-6, .leaf_size = 20}, false},
           {{.tolerance = 1e-3, .reduced_precision = false, .leaf_size = 20}, false},
           {{.tolerance = 1e-3, .order = 5, .leaf_size = 20}, false},
           {{.tolerance = 1e-3, .leaf_size = 1500}, false},
       }) {
    SCOPED_TRACE(options.tolerance);
    Solver<double> solver(device(), Kernel::laplace(), options);
    solver.set_points(points);
    EXPECT_EQ(came_from_floats(solver.expect_accurate(charges).potential), in_float);
    solver.fmm = solver.fmm.linear();
    EXPECT_FALSE(came_from_floats(solver.expect_accurate(charges).potential));
  }
}

TEST_P(Arithmetic, TakesChargesOfAnySizeUnchecked) {
  Solver<double> solver(device(), Kernel::laplace(), coarse);
  solver.problem.gradient = true;
  solver.set_points(points);
  const Values dipoles = signed_charges(3 * points.size(), 5);
  for (const bool with_charges : {true, false}) {
    const Values given = with_charges ? charges : Values();
    const Fields plain = solver.product(given, dipoles, false, unchecked);
    EXPECT_TRUE(came_from_floats(plain.gradient));
    for (const double size : {0x1p-900, 0x1p-140, 0x1p140, 0x1p900}) {
      const Fields fields =
          solver.product(times(given, size), times(dipoles, size), false, unchecked);
      EXPECT_EQ(times(fields.potential, 1 / size), plain.potential);
      EXPECT_EQ(times(fields.gradient, 1 / size), plain.gradient);
    }
  }
}

TEST_P(Arithmetic, ScalesEachRightHandSideOnItsOwn) {
  points.insert(points.end(), 20, Point(points[0]));
  charges = signed_charges(points.size());
  Solver<double> solver(device(), Kernel::gaussian(0.5),
                        {.tolerance = 1e-3, .exclude_self = true, .leaf_size = 20});
  solver.set_points(points);
  const Values exact = solver.exact(charges).potential;
  constexpr int nrhs = 67;
  const auto size = [](int rhs) { return std::ldexp(1, 25 * rhs - 800); };
  Values all;
  for (int rhs = 0; rhs < nrhs; ++rhs) {
    std::ranges::copy(times(charges, size(rhs)), std::back_inserter(all));
  }
  const Values potentials = solver.apply(all, unchecked).potential;
  for (int rhs = 0; rhs < nrhs; ++rhs) {
    const auto first = potentials.begin() + rhs * std::ssize(points);
    EXPECT_LT(relative_error(times({first, first + std::ssize(points)}, 1 / size(rhs)), exact),
              1e-3)
        << rhs;
  }
}

TEST_P(Arithmetic, StaysInDoubleWhereFloatLacksTheRange) {
  const auto expect_double = [&](const Kernel& kernel, double length) {
    Solver<double> solver(device(), kernel, coarse);
    solver.set_points(moved(points, length));
    const Fields fields = solver.apply(charges, unchecked);
    EXPECT_FALSE(came_from_floats(fields.potential));
    expect_close(fields, solver.exact(charges), 1e-3);
  };
  expect_double(Kernel::laplace(), 1e-9);
  expect_double(Kernel::laplace(), 1e11);
  expect_double(Kernel::laplace().with_anisotropy({{{1e22, 0, 0}, {0, 1e22, 0}, {0, 0, 1e22}}}),
                1e-22);
  expect_double(Kernel::multiquadric(1e40), 1);
}

// Float cannot tell the first two points apart, even as the sum of two floats.
TEST_P(Arithmetic, KeepsTheDistanceOfClosePairs) {
  const Points cloud = moved(make_points(Shape::cube, 6000), 2, {-1, -1, -1});
  charges = signed_charges(cloud.size() + 2);
  for (const double gap : {1e-6, 1e-11, 1e-19, 1e-45}) {
    SCOPED_TRACE(gap);
    Solver<double> solver(device(), Kernel::laplace(), coarse);
    solver.problem.gradient = true;
    solver.set_points(joined({{0.3, 0.4, gap}, {0.3, 0.4, 2 * gap}}, cloud));
    solver.expect_accurate(charges);
  }
}

// The error would sit at the twins' few neighbours, whose results are like all others.
TEST_P(Arithmetic, TurnsToDoubleForAFewLargeChargesThatCancel) {
  Points cloud = make_points(Shape::cube, 6000);
  cloud[1] = {cloud[0][0] + 1e-9, cloud[0][1], cloud[0][2]};
  charges = signed_charges(cloud.size());
  Solver<double> solver(device(), Kernel::gaussian(0.01), coarse);
  solver.set_points(cloud);
  EXPECT_TRUE(came_from_floats(solver.apply(Values(cloud.size())).potential));
  EXPECT_TRUE(came_from_floats(solver.expect_accurate(charges).potential));
  charges[0] += 1e8;
  charges[1] -= 1e8;
  EXPECT_FALSE(came_from_floats(solver.expect_accurate(charges).potential));
}

TEST_P(Arithmetic, TurnsToDoubleWhereTheKernelJumps) {
  constexpr double cut = 0.03;
  const auto in_float = [&](const auto& of_r, bool gradient) {
    const Kernel kernel =
        trace_kernel([&](const Formula& x, const Formula& y, const Formula& z) -> Formula {
          return of_r(sqrt(x * x + y * y + z * z));
        });
    Solver<double> solver(device(), kernel, coarse);
    solver.problem.gradient = gradient;
    solver.set_points(points);
    return came_from_floats(solver.expect_accurate(charges).potential);
  };
  const auto step = [](const Formula& r) { return where_positive(cut - r, r); };
  const auto cone = [](const Formula& r) { return max(cut - r, 0); };
  const auto wendland = [](const Formula& r) {
    return pow(max(1 - r / cut, 0), 4) * (4 * r / cut + 1);
  };
  EXPECT_FALSE(in_float(step, false));
  EXPECT_FALSE(
      in_float([](const Formula& r) { return where_positive(2e-4 - abs(r - cut), r); }, false));
  EXPECT_TRUE(in_float(cone, false));
  EXPECT_FALSE(in_float(cone, true));
  EXPECT_TRUE(in_float(wendland, true));
}

TEST_P(Arithmetic, PutsFloatsOnTheRightSideOfACutOff) {
  // Float rounds this distance to 1.
  const Kernel kernel = trace_kernel([](const Formula& x, const Formula& y, const Formula& z) {
    return where_positive(x * x + y * y + z * z - 1, 1) - 1;
  });
  Solver<float> solver(device(), kernel, coarse);
  solver.float_points = true;
  solver.set_points(
      joined({{0, 0, 0}, {1, 0x1p-14, 0}}, moved(make_points(Shape::cube, 3000), 64, {8, 8, 8})));
  EXPECT_EQ(solver.apply(ones(3002)).potential[0], -1);
}

// Their leaves' locals are constant to float's rounding, and their gradients are ordinary.
TEST_P(Arithmetic, KeepsTheGradientsOfAFewPointsInTinyLeaves) {
  const auto expect_right = [&]<class Real>(Real) {
    for (const std::uint64_t seed : {1, 2, 3}) {
      const Points tracers = moved(make_points(Shape::cube, 60, seed), 0x1p-22);
      const Points cloud = moved(make_points(Shape::cube, 8000, seed), 1, {-0.25, -0.25, -0.25});
      charges.assign(tracers.size(), 0);
      charges.resize(tracers.size() + cloud.size(), 1);
      Solver<Real> solver(device(), Kernel::laplace(), coarse);
      solver.problem.gradient = true;
      solver.set_points(joined(tracers, cloud));
      solver.expect_accurate(charges);
    }
  };
  expect_right(0.0F);
  expect_right(0.0);
}

FARFOLD_ON_EACH_DEVICE(Arithmetic);

}  // namespace
}  // namespace farfold::test

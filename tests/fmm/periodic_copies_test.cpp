// Points that are whole periods apart.

#include <gtest/gtest.h>

#include <cmath>
#include <numbers>

#include "fmm/harness.hpp"
#include "fmm/periodic_inputs.hpp"
#include "fmm/periodic_sums.hpp"
#include "support/devices.hpp"

namespace farfold::test {
namespace {

class PeriodicCopies : public DeviceTest {};
FARFOLD_ON_EACH_DEVICE(PeriodicCopies);

TEST_P(PeriodicCopies, FindsCopiesAmongManyPoints) {
  // Enough for several threads, and in float for some copies to lie in neighbouring cells.
  const Points points = fill(unit_box, 20'000);
  const Values charges = neutral_charges(points.size());
  Solver<double> solver(device(), Kernel::laplace(), {.tolerance = 1e-2, .period = unit_box});
  solver.float_points = true;
  solver.set_points(points);
  const Fields own = solver.apply(charges);
  solver.set_targets(moved(points, 1, {1, -2, 0}));
  expect_close(solver.apply(charges), own, 1e-2);
}

TEST_P(PeriodicCopies, TargetsWholePeriodsAwayAreAtDistanceZero) {
  for (const Point& period : {unit_box, Point{0.3, 0.3, 0}, Point{31.07, 31.07, 31.07}}) {
    SCOPED_TRACE(::testing::PrintToString(period));
    Points points = fill(period, 200, 0.3);
    // On the faces, and where the sums cut the box.
    points[0] = {0, 0, 0};
    points[1][0] = period[0] / 2;
    points[2][0] = period[0] * (1 - (2 - std::numbers::phi) / 2);
    const Values charges = neutral_charges(points.size());
    const Fields exact = {ewald_laplace(period, points, charges, points).potential, {}};
    Solver<double> solver(device(), Kernel::laplace(),
                          {.tolerance = 1e-4, .period = period, .leaf_size = 64});
    for (const Point& shift :
         {Point{period[0], 0, 0}, Point{-7 * period[0], 3 * period[1], period[2]}}) {
      const Points targets = moved(points, 1, shift);
      expect_close(sum(device(), solver.kernel, {points, targets}, {.period = period}, charges),
                   exact, 1e-12);
      solver.float_points = false;
      solver.set_points(targets);
      solver.set_targets(points);
      expect_close(solver.apply(charges), exact, 1e-4);
      solver.float_points = true;
      solver.set_points(points, targets);
      expect_close(solver.apply(charges), exact, 1e-4);
    }
  }
}

TEST_P(PeriodicCopies, SourcesWholePeriodsApartAreAtDistanceZero) {
  const Points once = fill(unit_box, 40);
  const Points given = joined(joined(moved(once, 1, {1, 0, 0}), once), moved(once, 1, {-2, 5, 1}));
  const Points same = joined(joined(once, once), once);
  const Values charges = neutral_charges(given.size());
  const Fields exact = {ewald_laplace(unit_box, same, charges, same).potential, {}};
  expect_close(sum(device(), Kernel::laplace(), {given}, {.period = unit_box}, charges), exact,
               1e-12);
  Solver<double> solver(device(), Kernel::laplace(),
                        {.tolerance = 1e-4, .period = unit_box, .leaf_size = 64});
  solver.set_points(given);
  expect_close(solver.apply(charges), exact, 1e-4);
  solver.set_targets(given);
  expect_close(solver.apply(charges), exact, 1e-4);
}

TEST_P(PeriodicCopies, ClosePointsOfOneImageKeepTheirDetail) {
  const double next = std::nextafter(0.9, 1.0);
  const Points points = {{0.9, 0.2, 0.3}, {next, 0.2, 0.3}, {1e-12, 0.6, 0.6}, {3, 0.6, 0.6}};
  const Values charges = {1, -1, 1, -1};
  Solver<double> solver(device(), Kernel::laplace(), {.period = unit_box, .leaf_size = 64});
  solver.set_points(points);
  const Fields own = solver.apply(charges);
  solver.set_targets(points);
  for (const Fields& fields :
       {own, solver.apply(charges),
        sum(device(), solver.kernel, {points}, {.period = unit_box}, charges)}) {
    EXPECT_NEAR(fields.potential[1] * (next - 0.9), 1, 1e-6);
    EXPECT_NEAR(fields.potential[3] * 1e-12, 1, 1e-6);
  }
}

}  // namespace
}  // namespace farfold::test

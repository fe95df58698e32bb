// Helmholtz's kernel over many wavelengths, and twelve digits, against `sum_exactly`.

#include <gtest/gtest.h>

#include <algorithm>
#include <complex>
#include <numbers>
#include <random>

#include "fmm/against_oracle.hpp"
#include "support/cells.hpp"
#include "support/devices.hpp"
#include "support/errors.hpp"

namespace farfold::test {
namespace {

/// For so many wavelengths across the unit cube.
Physics waves(double count, double damping = 0) {
  return helmholtz({2 * std::numbers::pi * count, damping});
}

/// Plain M2L has no modes on those.
template <class Real>
std::int64_t wave_levels(const Solver<Real>& solver) {
  return std::ranges::count(solver.fmm.levels(), 0, &LevelReport::rank);
}

class Waves : public DeviceTest {};

TEST_P(Waves, ThatNothingResolvesAreSummedDirectlyOrRefused) {
  const Points cube = make_points(Shape::cube, 600);
  const auto refused = fails_with(ErrorCode::unreachable_tolerance, "helmholtz", "wavelengths");
  for (const double k : {110.0, -3000.0}) {
    const Physics physics = helmholtz(k);
    Solver<double> solver(device(), physics.kernel, {.tolerance = 1e-11, .leaf_size = 16});
    solver.set_points(cube);
    EXPECT_EQ(solver.m2l_pairs(), 0);
    const Values charges = signed_charges(2 * cube.size());
    EXPECT_LT(relative_error(solver.apply(charges).potential,
                             sum_exactly(physics, cube, cube, charges, {}).of_charges.potential),
              1e-12);
  }
  // Too many to sum directly, on any device.
  Solver<double> own_order(device(), Kernel::helmholtz(2000), {.order = 4, .leaf_size = 5000});
  const Points many = lattice(159, 159, 159);
  EXPECT_THAT([&] { own_order.set_points(many); }, refused);
  Solver<double> tight(device(), Kernel::helmholtz(0.7), {.tolerance = 1e-11, .leaf_size = 5000});
  EXPECT_THAT([&] { tight.set_points(many); }, refused);

  const Matrix stretch = {{{1, 0, 0}, {0, 10, 0}, {0, 0, 1}}};
  for (const Kernel& kernel :
       {Kernel::helmholtz(100), Kernel::helmholtz(10).with_anisotropy(stretch)}) {
    const Operators operators(kernel, 1, {.order = 2});
    const auto plan = [&](std::int64_t level, Method method) {
      return M2L<double>(device(), operators, Interactions::from_cells(block({level, 0, 0, 0}, 3)),
                         {.method = method});
    };
    EXPECT_THAT([&] { return operators.compressed(2); }, refused);
    EXPECT_THAT([&] { return operators.matrix(2, {2, 0, 0}); }, refused);
    EXPECT_THAT([&] { plan(2, Method::automatic); }, refused);
    EXPECT_THAT([&] { plan(2, Method::gemv); }, refused);
    EXPECT_NO_THROW(plan(4, Method::automatic));
  }
}

TEST_P(Waves, ThatDieOutLeaveAnOutlierInPeace) {
  const Physics physics = helmholtz({4, 1});
  Solver<double> solver(device(), physics.kernel, {.tolerance = 1e-2, .leaf_size = 16});
  solver.set_points(with(make_points(Shape::cube, 600), {1e6, 0, 0}));
  expect_potentials(solver, physics);
}

TEST_P(Waves, ThatAreShortGiveAllFieldsBothWays) {
  for (const Physics& physics : {waves(9), waves(-9, 6)}) {
    Solver<double> solver(device(), physics.kernel, {.tolerance = 1e-3, .leaf_size = 8});
    solver.set_points(make_points(Shape::sphere, 1500), make_points(Shape::cube, 900, 5));
    expect_oracle(solver, physics, usual_growth);
    expect_oracle(solver, physics, usual_growth, true);
    EXPECT_EQ(wave_levels(solver), 2);
  }
}

// A check would repair a wrong far field with direct sums, and the near field would hide it.
TEST_P(Waves, ThatAreShortAreRightUncheckedAndWithoutANearField) {
  const Points sources = moved(make_points(Shape::cube, 700), 0.2);
  const Points targets = moved(make_points(Shape::sphere, 600, 3), 0.3, {0.7, 0.1, 0.5});
  for (const Physics& physics : {waves(20), waves(-20, 3)}) {
    Solver<double> solver(device(), physics.kernel, {.tolerance = 1e-5, .leaf_size = 16});
    solver.set_points(sources, targets);
    solver.problem.gradient = solver.problem.hessian = true;
    ASSERT_EQ(solver.fmm.near_pair_count(), 0);
    for (const bool transposed : {false, true}) {
      const Points& from = transposed ? targets : sources;
      const auto [charges, dipoles] = Strengths(from.size(), 2);
      const ExactFields exact =
          sum_exactly(transposed ? physics.transposed() : physics, from,
                      part(transposed ? sources : targets, 0, sample_count), charges, dipoles);
      expect_within(solver.product(charges, {}, transposed, {.check = false}), exact.of_charges,
                    1e-5, usual_growth);
      expect_within(
          solver.product({}, dipoles, transposed, {.far_field_only = true, .check = false}),
          exact.of_dipoles, 1e-5, usual_growth, 1);
    }
  }
}

TEST_P(Waves, ThatAreShortPassSeededCasesUnchecked) {
  std::mt19937_64 random(19);
  const auto uniform = [&](double low, double high) {
    return std::uniform_real_distribution(low, high)(random);
  };
  for (const Shape shape : all_shapes) {
    const Physics physics = waves(uniform(5, 24), shape == Shape::lattice ? uniform(0, 20) : 0);
    SCOPED_TRACE(name_of(shape));
    Solver<float> solver(device(), physics.kernel, {.tolerance = 1e-3, .leaf_size = 24});
    // With a heap, and far from the origin.
    const Points points =
        joined(make_points(shape, 1500, random()), Points(300, {0.5, 0.25, 0.75}));
    for (const double size : {1.0, 0.75}) {
      solver.set_points(moved(points, size, {1e6, 0, -3}));
      const Values charges = signed_charges(3 * 2 * points.size());
      expect_close(solver.apply(charges, {.check = false}), solver.exact(charges), 1e-3);
      EXPECT_GT(solver.m2l_pairs(), 0);
    }
  }
}

TEST_P(Waves, ThatAreShortGiveALinearMapAndItsAdjoint) {
  Solver<double> solver(device(), waves(12).kernel, {.tolerance = 1e-3, .leaf_size = 16});
  solver.set_points(make_points(Shape::sphere, 2000));
  solver.fmm = solver.fmm.linear();
  const Values x = signed_charges(2 * solver.problem.sources.size());
  const Values y = signed_charges(x.size(), 7);
  const auto dot = [](const Values& a, const Values& b) {
    return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
  };
  const double forward = dot(y, solver.expect_accurate(x).potential);
  EXPECT_NEAR(dot(x, solver.apply_transposed(y).potential), forward, 1e-10 * std::abs(forward));
  EXPECT_EQ(wave_levels(solver), 2);
}

TEST_P(Waves, ThatAreShortLeaveAFewDistantPointsNear) {
  const Physics physics = waves(10);
  const Points sphere = make_points(Shape::sphere, 2000);
  Solver<double> solver(device(), physics.kernel, {.tolerance = 1e-3, .leaf_size = 16});
  for (const Point& distant : {Point{2.5, 0, 0}, {20, 0, 0}, {1000, 700, 300}}) {
    const Points all = joined(sphere, {distant, {distant[0], distant[1] + 1, distant[2]}});
    for (const bool as_targets : {false, true}) {
      as_targets ? solver.set_points(sphere, all) : solver.set_points(all);
      const Values charges = signed_charges(2 * solver.problem.sources.size());
      expect_close(solver.apply(charges, {.check = false}), solver.exact(charges), 1e-3);
      EXPECT_LT(solver.fmm.near_pair_count(), 2000 * 2000 / 4);
    }
  }
}

TEST_P(Waves, WithFewPointsEachAreSummedDirectly) {
  Solver<double> solver(device(), waves(100).kernel, {.tolerance = 1e-3});
  solver.set_points(make_points(Shape::cube, 3000));
  EXPECT_EQ(solver.m2l_pairs(), 0);
  solver.expect_accurate(signed_charges(6000));
}

FARFOLD_ON_EACH_DEVICE(Waves);

class WaveSweep : public DeviceTest {};

TEST_P(WaveSweep, SpansAHundredWavelengthsAtThreeDigitsAndThirtyAtSix) {
  for (const auto& [count, tolerance] :
       {std::pair{100.0, 1e-3}, {30, 1e-6}, {17, 1e-6}, {5, 1e-6}}) {
    const Physics physics = waves(count);
    Solver<double> solver(device(), physics.kernel, {.tolerance = tolerance, .leaf_size = 20});
    for (const Shape shape : {Shape::cube, Shape::sphere, Shape::lattice}) {
      SCOPED_TRACE(testing::Message() << count << " wavelengths, " << name_of(shape));
      solver.set_points(make_points(shape, 8000));
      const Values charges = signed_charges(2 * solver.problem.sources.size());
      expect_close(solver.apply(charges, {.check = false}), solver.exact(charges), tolerance);
      expect_potentials(solver, physics);
    }
  }
}

FARFOLD_ON_EACH_DEVICE(WaveSweep);

class TwelveDigits : public DeviceTest {
 protected:
  /// Unchecked first, since a check could take direct sums.
  void expect_reached(const Physics& physics) const {
    Solver<double> solver(device(), physics.kernel, {.tolerance = 1e-12, .leaf_size = 40});
    solver.set_points(make_points(Shape::cube, 1500));
    const Values charges = signed_charges(physics.sources * solver.problem.sources.size());
    expect_close(solver.apply(charges, {.check = false}), solver.exact(charges), 1e-12);
    expect_potentials(solver, physics);
  }
};

TEST_P(TwelveDigits, OfLaplace) { expect_reached(physics_named("laplace")); }

FARFOLD_ON_EACH_DEVICE(TwelveDigits);

using DigitSweep = TwelveDigits;

TEST_P(DigitSweep, OfYukawa) { expect_reached(physics_named("yukawa")); }
TEST_P(DigitSweep, OfTheStokeslet) { expect_reached(physics_named("stokeslet")); }
TEST_P(DigitSweep, OfTwoWavelengths) { expect_reached(waves(2)); }

FARFOLD_ON_EACH_DEVICE(DigitSweep);

}  // namespace
}  // namespace farfold::test

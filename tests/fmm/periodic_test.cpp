// Periodic boxes, against Ewald sums and plain sums over images.

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

#include "fmm/harness.hpp"
#include "fmm/periodic_inputs.hpp"
#include "fmm/periodic_sums.hpp"
#include "support/allocators.hpp"
#include "support/arrays.hpp"
#include "support/devices.hpp"
#include "support/errors.hpp"

namespace farfold::test {
namespace {

class Periodic : public DeviceTest {};
FARFOLD_ON_EACH_DEVICE(Periodic);
class PeriodicSweep : public DeviceTest {};
FARFOLD_ON_EACH_DEVICE(PeriodicSweep);

/// Where the library cuts the unit box. An axis of one top cell is cut at 0.618 of its period.
constexpr double cube_seam = 0.809017;
constexpr double madelung = 1.747564594633;

/// A cluster at a corner, one across the library's own seam, and a thin background.
Points clusters(const Point& period) {
  const Points cloud = moved(fill(unit_box, 120, 1, 2), 0.02, {-0.01, -0.01, -0.01});
  const auto end = [&](int axis) {
    return period[axis] * (period == unit_box ? cube_seam : 0.618);
  };
  const Point seam = {end(0), end(1), end(2)};
  return joined(joined(cloud, moved(cloud, 1, seam)), fill(period, 160));
}

/// Without `derivatives`, gradients are typically within ten times the tolerance.
void expect_within(const Fields& fields, const Fields& exact, double tolerance) {
  EXPECT_LE(relative_error(fields.potential, exact.potential), tolerance);
  EXPECT_LE(relative_error(fields.gradient, exact.gradient), 10 * tolerance);
}

template <class Real = double>
void expect_ewald(const Device& device, const FmmOptions& options, const Points& points,
                  const Values& charges) {
  SCOPED_TRACE(::testing::PrintToString(options.period.vectors()));
  Solver<Real> solver(device, Kernel::laplace(), options);
  solver.problem.gradient = true;
  solver.set_points(points);
  expect_within(solver.apply(charges), ewald_laplace(options.period, points, charges, points),
                options.tolerance);
}

void expect_madelung(const Device& device, int side, double tolerance) {
  const double spacing = 2.82;
  const Points ions = lattice(side - 1, side - 1, side - 1);
  Values charges;
  for (const auto& [x, y, z] : ions) charges.push_back(std::fmod(x + y + z, 2) == 0 ? 1 : -1);
  const double length = side * spacing;
  Solver<double> solver(
      device, Kernel::laplace(),
      {.tolerance = tolerance, .period = {length, length, length}, .leaf_size = 64});
  solver.set_points(moved(ions, spacing));
  Values exact = charges;
  for (double& value : exact) value *= -madelung / spacing;
  EXPECT_LE(relative_error(solver.apply(charges).potential, exact), tolerance) << side;
}

TEST_P(Periodic, RockSaltHasItsMadelungConstant) {
  for (const int side : {2, 6, 16}) expect_madelung(device(), side, 1e-4);
}

TEST_P(PeriodicSweep, RockSaltHasItsMadelungConstantToNineDigits) {
  expect_madelung(device(), 4, 1e-9);
}

TEST_P(Periodic, LaplaceMatchesEwaldWithOneTwoAndThreePeriods) {
  for (const Point& period : {unit_box, Point{0.7, 0, 0.7}, Point{0, 0.9, 0}}) {
    expect_ewald(device(), {.period = period, .leaf_size = 8}, clusters(period),
                 neutral_charges(400));
  }
}

TEST_P(Periodic, TakesBoxesThatAreNotCubes) {
  for (const Point& period : {Point{1, 1, 2}, Point{3.1, 3.7, 9.9}, Point{1.2, 1, 0}}) {
    expect_ewald(device(), {.period = period, .leaf_size = 8}, clusters(period),
                 neutral_charges(400));
  }
}

TEST_P(PeriodicSweep, MeetsEachTolerance) {
  for (const double tolerance : {1e-2, 1e-3, 1e-5, 1e-7}) {
    SCOPED_TRACE(tolerance);
    for (const Point& period : {unit_box, Point{1, 1, 0}, Point{2, 0, 0}, Point{1, 1.2, 2.1}}) {
      expect_ewald(device(), {.tolerance = tolerance, .period = period}, fill(period, 500),
                   neutral_charges(500));
    }
  }
}

// These tolerances are about the least that orders 5, 6 and 8 serve in open space.
TEST_P(PeriodicSweep, MeetsTheToleranceOnCrystalsInACube) {
  const Points points = moved(lattice(11, 11, 11), 1.0 / 12);
  for (const double tolerance : {1.6e-4, 2.8e-5, 1e-6}) {
    expect_ewald(device(), {.tolerance = tolerance, .period = unit_box}, points,
                 neutral_charges(points.size()));
  }
}

// Above order 8 the stages take wider, slower loops.
TEST_P(PeriodicSweep, EstimatesItsErrorAsEwaldSumsDo) {
  const Points points = fill(unit_box, 300);
  Values charges(points.size(), 1);
  std::fill_n(charges.begin(), 150, -1);
  for (const Point& period : {unit_box, Point{1, 1.2, 0}, Point{0, 0, 1}}) {
    Solver<double> solver(device(), Kernel::laplace(), {.tolerance = 1e-3, .period = period});
    solver.problem.gradient = true;
    solver.set_points(points);
    const Fields fields = solver.apply(charges);
    const Fields exact = ewald_laplace(period, points, charges, points);
    const ErrorEstimate estimate = solver.estimate_error(charges, fields, 300);
    EXPECT_NEAR(estimate.potential / relative_error(fields.potential, exact.potential), 1, 1e-4);
    EXPECT_NEAR(estimate.gradient / relative_error(fields.gradient, exact.gradient), 1, 1e-4);
  }
}

TEST_P(Periodic, FloatKeepsPairsAcrossTheBoxsFaces) {
  const Points points = moved(make_points(Shape::cube, 400), 0.999);
  Solver<float> solver(device(), Kernel::laplace(), {.period = unit_box, .leaf_size = 64});
  solver.float_points = solver.problem.gradient = true;
  Points rounded = with(with(points, {cube_seam - 5e-6, 0.5, 0.5}), {cube_seam + 5e-6, 0.5, 0.5});
  for (Point& point : rounded) {
    for (double& x : point) x = static_cast<float>(x);
  }
  solver.set_points(rounded);
  const Values charges = neutral_charges(rounded.size());
  expect_within(solver.apply(charges), ewald_laplace(unit_box, rounded, charges, rounded), 1e-4);
}

TEST_P(Periodic, WrapsPointsOutsideTheBox) {
  const Points points = moved(make_points(Shape::cube, 300), 0.5);
  Points scattered = points;
  for (std::size_t i = 0; i < points.size(); ++i) {
    scattered[i][i % 3] += static_cast<double>(i * i * i) * (i % 2 == 0 ? 1 : -1);
  }
  const Values charges = neutral_charges(points.size());
  Solver<double> solver(device(), Kernel::laplace(), {.period = unit_box, .leaf_size = 64});
  solver.set_points(points);
  const Fields inside = solver.apply(charges);
  solver.set_points(scattered);
  EXPECT_EQ(solver.apply(charges), inside);
  EXPECT_THAT([&] { solver.set_points(with(points, {0, INFINITY, 0})); },
              fails_with(ErrorCode::not_finite, "sources[300]"));
}

TEST_P(Periodic, KeepsTheDetailOfATinyCluster) {
  const Point period = {5.64, 5.64, 5.64};
  const Points cluster = moved(fill(unit_box, 300), 1e-13, {1.1, 0, 2.3});
  Solver<double> solver(device(), Kernel::laplace(), {.period = period, .leaf_size = 8});
  solver.set_points(cluster);
  // The images add a 1e-13th.
  solver.expect_accurate(neutral_charges(cluster.size()));
}

TEST_P(Periodic, TwoChargesOnAWireFeelNoForceAndMustCancel) {
  Solver<double> solver(device(), Kernel::laplace(),
                        {.derivatives = true, .period = {1, 0, 0}, .leaf_size = 64});
  solver.set_points({{0.25, 0.5, 0.5}, {0.75, 0.5, 0.5}});
  const Fields fields = solver.apply({1, -1});
  // Beside the pull of one neighbour, which is 4.
  EXPECT_THAT(fields.gradient, ::testing::Each(::testing::DoubleNear(0, 4e-4)));
  EXPECT_NEAR(fields.potential[0], -4 * std::numbers::ln2, 3e-4);
  EXPECT_THAT([&] { solver.apply({1, 1}); },
              fails_with(ErrorCode::invalid_argument, "net charge is 2"));
  EXPECT_EQ(solver.apply({1, -1}), fields);
}

TEST_P(Periodic, RefusesANetChargeBeforeWritingAnything) {
  const int count = 40000;
  Values charges = neutral_charges(count);
  charges.resize(2 * charges.size(), 0);
  charges.back() = -0.125;
  for (const bool host_arrays : {false, true}) {
    const Device home = host_arrays ? Device::cpu() : device();
    Fmm<float> fmm(device(), Kernel::laplace(),
                   {.tolerance = 1e-2, .host_arrays = host_arrays, .period = unit_box});
    fmm.set_points(fill(unit_box, count));
    const auto given = copy_to(home, converted<float>(charges));
    auto potential = copy_to(home, std::vector<float>(charges.size(), 7));
    const auto refusal = fails_with(ErrorCode::invalid_argument, "net charge is -0.125", "side 1");
    EXPECT_THAT([&] { fmm.apply({given}, {potential}); }, refusal);
    EXPECT_THAT([&] { fmm.linear().apply_transposed({given}, {potential}); }, refusal);
    EXPECT_THAT(potential.to_host(), ::testing::Each(7));
    fmm.apply({{given.data(), count}}, {{potential.data(), count}});
  }
}

TEST_P(Periodic, NeutraliseAddsAUniformBackground) {
  const FmmOptions options{.period = {2, 2, 2}, .neutralise = true, .leaf_size = 64};
  expect_ewald(device(), options, clusters({2, 2, 2}), ones(400));
  expect_ewald(device(), {.tolerance = 1e-2, .period = unit_box, .neutralise = true},
               fill(unit_box, 1000), ones(1000));
  // Wigner's simple cubic crystal.
  Solver<double> solver(device(), Kernel::laplace(), options);
  solver.set_points({{0.1, 0.2, 0.3}});
  EXPECT_NEAR(solver.apply({1}).potential[0], -2.837297479481 / 2, 1.5e-4);
}

TEST_P(Periodic, ServesSeparateTargetsSeveralSidesAndTheTranspose) {
  for (const Point& period : {Point{1, 1.1, 3}, Point{1, 0, 1}}) {
    const Points sources = clusters(period);
    Solver<double> solver(device(), Kernel::laplace(), {.period = period, .leaf_size = 8});
    solver.problem.gradient = true;
    solver.set_points(sources, fill(period, 10));
    // With an open axis these leave the root.
    const Points targets = moved(fill(period, 100, 1, 5), 2.5, {-1, -1, -1});
    solver.set_targets(targets);
    Values charges;
    Fields exact;
    for (const int seed : {1, 2, 3}) {
      const Values side = neutral_charges(sources.size(), seed);
      const Fields fields = ewald_laplace(period, sources, side, targets);
      std::ranges::copy(side, std::back_inserter(charges));
      std::ranges::copy(fields.potential, std::back_inserter(exact.potential));
      std::ranges::copy(fields.gradient, std::back_inserter(exact.gradient));
    }
    expect_within(solver.apply(charges), exact, solver.tolerance);
    const Values back = neutral_charges(targets.size());
    expect_within(solver.apply_transposed(back), ewald_laplace(period, targets, back, sources),
                  solver.tolerance);
  }
}

TEST_P(Periodic, HasNothingToSumWithoutSourcesOrTargets) {
  Solver<double> solver(device(), Kernel::laplace(), {.period = {1, 1, 0}});
  solver.set_points({}, fill(unit_box, 3));
  EXPECT_EQ(solver.apply({}).potential, Values(3));
  solver.set_points(fill(unit_box, 2), Points{});
  EXPECT_EQ(solver.apply({1, -1}).potential, Values());
  solver.set_points({});
  EXPECT_EQ(solver.apply({}).potential, Values());
}

// Differences of the Ewald sum's gradient give both. They are good to about 1e-7.
TEST_P(Periodic, GivesDipolesAndHessians) {
  const Point period = {1, 1.1, 1.25};
  const Points sources = fill(period, 60);
  const Points targets = fill(period, 40, 1, 7);
  const Points dipoles = moved(fill(unit_box, 60, 1, 3), 2, {-1, -1, -1});
  const Values charges = neutral_charges(sources.size());
  constexpr double step = 1e-5;
  Fmm<double> fmm(device(), Kernel::laplace(),
                  {.derivatives = true, .period = period, .leaf_size = 64});
  fmm.set_points(sources, targets);

  Points ends;
  Values poles;
  for (std::size_t i = 0; i < 2 * sources.size(); ++i) {
    poles.push_back((i % 2 == 0 ? 0.5 : -0.5) / step);
    ends.push_back(moved({dipoles[i / 2]}, i % 2 == 0 ? step : -step, sources[i / 2])[0]);
  }
  auto potential = copy_to(device(), Values(targets.size()));
  fmm.apply({.dipoles = copy_to(device(), dipoles)}, {potential});
  EXPECT_LE(
      relative_error(potential.to_host(), ewald_laplace(period, ends, poles, targets).potential),
      1e-4);

  auto hessian = copy_to(device(), std::vector<std::array<double, 6>>(targets.size()));
  fmm.apply({copy_to(device(), charges)}, {.hessian = hessian});
  const auto hessians = hessian.to_host();
  int entry = 0;
  for (const auto& [a, b] : {std::pair{0, 0}, {1, 1}, {2, 2}, {0, 1}, {0, 2}, {1, 2}}) {
    const auto gradient = [&, axis = a](double by) {
      Point shift{};
      shift[axis] = by;
      return ewald_laplace(period, sources, charges, moved(targets, 1, shift)).gradient;
    };
    const Values ahead = gradient(step);
    const Values behind = gradient(-step);
    Values found;
    Values exact;
    for (std::size_t i = 0; i < targets.size(); ++i) {
      found.push_back(hessians[i][entry]);
      exact.push_back((ahead[3 * i + b] - behind[3 * i + b]) / (2 * step));
    }
    EXPECT_LE(relative_error(found, exact), 1e-3) << entry;
    ++entry;
  }
}

TEST_P(Periodic, StokesletHasNoMeanFlow) {
  for (const Point& period : {unit_box, Point{1, 1.2, 2}}) {
    const Points points = fill(period, 200);
    Values forces = signed_charges(3 * points.size());
    for (std::size_t i = 2; i < forces.size(); i += 3) forces[i] += 0.5;
    Solver<double> solver(device(), Kernel::stokeslet(),
                          {.tolerance = 1e-3, .period = period, .leaf_size = 64});
    solver.problem.gradient = true;
    solver.set_points(points);
    const Fields exact = ewald_stokeslet(period, points, forces);
    expect_within(solver.apply(forces), exact, 1e-3);
    expect_within(solver.apply_transposed(forces), exact, 1e-3);
  }
}

void expect_images(const Device& device, const Kernel& kernel, const Point& period, int images,
                   bool exclude_self = false) {
  SCOPED_TRACE(kernel.traits().name + ::testing::PrintToString(period));
  const Points points = fill(period, 30);
  const Values charges = signed_charges(points.size() * (kernel.is_complex() ? 2 : 1));
  Solver<double> solver(
      device, kernel,
      {.tolerance = 1e-3, .exclude_self = exclude_self, .period = period, .leaf_size = 64});
  solver.set_points(points);
  Values exact = sum_over_images(kernel, period, images, points, charges);
  for (std::size_t i = 0; exclude_self && i < exact.size(); ++i) exact[i] -= charges[i];
  EXPECT_LE(relative_error(solver.apply(charges).potential, exact), 1e-3);
}

TEST_P(Periodic, SumsKernelsThatDecay) {
  expect_images(device(), Kernel::yukawa(2.5), unit_box, 5);
  expect_images(device(), Kernel::yukawa(0.5), {1, 0, 1.2}, 25);
  expect_images(device(), Kernel::yukawa(0.02), {0, 0, 1}, 600);
  expect_images(device(), Kernel::yukawa(9), {1, 2, 1}, 2);
  expect_images(device(), Kernel::gaussian(0.5), {1, 1.1, 1}, 3, true);
  expect_images(device(), Kernel::matern(1.5, 0.5), {1, 1, 0}, 6);
  expect_images(device(), Kernel::helmholtz({3, 2}), {1, 0, 0}, 8);
}

TEST(PeriodicKernel, NeedsNoSymmetry) {
  const Kernel skewed([](double x, double y, double z) {
    return (1 + x + 2 * y * z) * std::exp(-(x - 0.2) * (x - 0.2) - y * y - z * z - y * x);
  });
  const Point period = {0.5, 1.5, 0};
  const Points points = moved(fill({1, 3, 0}, 30), 0.5);
  const Values charges = signed_charges(points.size());
  Solver<double> solver(Device::cpu(), skewed, {.tolerance = 1e-2, .period = period});
  solver.set_points(points);
  EXPECT_LE(relative_error(solver.apply(charges).potential,
                           sum_over_images(skewed, period, 9, points, charges)),
            1e-2);
  EXPECT_LE(relative_error(solver.apply_transposed(charges).potential,
                           sum_over_images(skewed, period, 9, moved(points, -1), charges)),
            1e-2);
}

TEST_P(Periodic, NearPairsAreNearestImagesAndCompleteTheFarField) {
  const Points points = clusters(unit_box);
  const Values charges = neutral_charges(points.size());
  Solver<double> solver(
      device(), Kernel::laplace(),
      {.near_radius = 0.1, .reduced_precision = false, .period = unit_box, .leaf_size = 8});
  solver.set_points(points);
  auto rows = copy_to(device(), std::vector<std::int64_t>(points.size() + 1));
  auto entries = copy_to(device(), std::vector<std::int32_t>(solver.fmm.near_pair_count()));
  solver.fmm.near_pairs(rows, entries);
  const auto offsets = rows.to_host();
  const auto columns = entries.to_host();
  const auto distance = [&](std::size_t i, std::size_t j) {
    const auto along = [&](int a) { return std::remainder(points[i][a] - points[j][a], 1); };
    return std::hypot(along(0), along(1), along(2));
  };
  Values sums = solver.apply(charges, {.far_field_only = true}).potential;
  for (std::size_t i = 0; i < points.size(); ++i) {
    std::vector<int> listed(points.size());
    for (std::int64_t k = offsets[i]; k < offsets[i + 1]; ++k) ++listed[columns[k]];
    for (std::size_t j = 0; j < points.size(); ++j) {
      ASSERT_TRUE(listed[j] == 1 || (listed[j] == 0 && distance(i, j) > 0.1));
      if (i != j) sums[i] += listed[j] * charges[j] / distance(i, j);
    }
  }
  EXPECT_LE(relative_error(sums, solver.apply(charges).potential), 1e-12);
}

TEST_P(Periodic, FoldsEveryLevelAndAppliesWithoutAllocating) {
  const auto allocator = std::make_shared<CountingAllocator>(device());
  Solver<double> solver(device(allocator), Kernel::laplace(),
                        {.tolerance = 1e-3, .period = unit_box, .leaf_size = 16});
  solver.set_points(moved(lattice(15, 15, 15), 1.0 / 16));
  ASSERT_FALSE(solver.fmm.levels().empty());
  for (const LevelReport& level : solver.fmm.levels()) {
    EXPECT_EQ(level.method, Method::folded) << level.why_not_folded;
    EXPECT_EQ(level.pairs, 189 * level.cells);
  }
  const std::int64_t calls = allocator->calls;
  solver.apply(neutral_charges(4096));
  EXPECT_EQ(allocator->calls, calls);
}

TEST_P(Periodic, RefusesWhatItCannotSum) {
  const auto plan = [](const Kernel& kernel, const FmmOptions& options) {
    return [=] { Fmm<float>(device(), kernel, options); };
  };
  const Kernel laplace = Kernel::laplace();
  constexpr ErrorCode invalid = ErrorCode::invalid_argument;
  constexpr ErrorCode unsupported = ErrorCode::unsupported;
  for (const double bad : {-1.0, std::nan(""), std::numeric_limits<double>::infinity()}) {
    EXPECT_THAT(plan(laplace, {.period = {1, bad, 1}}), fails_with(invalid, "period[1]"));
  }
  EXPECT_THAT(plan(laplace, {.period = {1e-95, 0, 0}}), fails_with(invalid, "1e-95"));
  EXPECT_THAT(plan(laplace, {.neutralise = true}), fails_with(invalid, "neutralise"));
  EXPECT_THAT(plan(laplace, {.period = {1, 1, 0}, .neutralise = true}),
              fails_with(unsupported, "three periods"));
  EXPECT_THAT(plan(Kernel::yukawa(1), {.period = unit_box, .neutralise = true}),
              fails_with(unsupported, "neutralise", "yukawa"));
  EXPECT_THAT(plan(laplace, {.period = {1, 1, 60000}}), fails_with(unsupported, "60000"));
  EXPECT_THAT(plan(laplace, {.near_radius = 0.5, .period = unit_box}),
              fails_with(unsupported, "near_radius", "less than 0.5"));
  EXPECT_THAT(plan(Kernel::stokeslet(), {.period = {1, 1, 0}}), fails_with(unsupported, "three"));
  EXPECT_THAT(plan(Kernel::yukawa(0.01), {.period = unit_box}),
              fails_with(ErrorCode::unreachable_tolerance, "kappa"));
  const Kernel sheared = laplace.with_anisotropy({{{1, 1, 0}, {0, 1, 0}, {0, 0, 1}}});
  for (const Kernel& kernel :
       {Kernel::plummer(0.1), Kernel::helmholtz(3), Kernel::stresslet(), Kernel::biot_savart(0.1),
        Kernel::multiquadric(1), Kernel::polyharmonic(2), sheared}) {
    for (const Point& period : {unit_box, Point{1, 0, 0}}) {
      EXPECT_THAT(plan(kernel, {.tolerance = 0.1, .period = period}),
                  fails_with(unsupported, kernel.traits().name));
    }
  }

  Solver<double> solver(device(), laplace, {.tolerance = 1e-2, .period = {1, 0, 0}});
  solver.set_points(fill(unit_box, 2));
  const Fields fields = solver.apply({1, -1});
  EXPECT_THAT([&] { solver.set_targets({{0, 1e9, 0}}); }, fails_with(unsupported, "open axis"));
  EXPECT_EQ(solver.apply({1, -1}), fields);
}

}  // namespace
}  // namespace farfold::test

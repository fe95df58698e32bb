// The promise of the tolerance on inputs that the first guess misses.

#include <gtest/gtest.h>
#include <omp.h>

#include <algorithm>
#include <cmath>

#include "fmm/oracle.hpp"
#include "support/allocators.hpp"
#include "support/devices.hpp"
#include "support/errors.hpp"

namespace farfold::test {
namespace {

constexpr FmmApplyOptions unchecked = {.check = false};

Values alternating(const Points& ions) {
  Values charges;
  for (const auto& [x, y, z] : ions) charges.push_back(std::fmod(x + y + z, 2) == 0 ? 1 : -1);
  return charges;
}

Values scaled(Values values, double factor) {
  for (double& value : values) value *= factor;
  return values;
}

Values appended(Values first, const Values& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

std::array<double, 4> coulomb(const Point& r) {
  const double length = std::hypot(r[0], r[1], r[2]);
  if (length == 0) return {};
  const double pull = -1 / length / length / length;
  return {1 / length, pull * r[0], pull * r[1], pull * r[2]};
}

ClosedForm gaussian(double sigma) {
  return [sigma](const Point& r) {
    const double value = std::exp(-std::pow(std::hypot(r[0], r[1], r[2]) / sigma, 2) / 2);
    const double pull = -value / sigma / sigma;
    return std::array{value, pull * r[0], pull * r[1], pull * r[2]};
  };
}

double worst_error(const Fields& fields, const Fields& exact) {
  return std::max(relative_error(fields.potential, exact.potential),
                  fields.gradient.empty() ? 0 : relative_error(fields.gradient, exact.gradient));
}

int order_of(const auto& solver) {
  return solver.fmm.levels().empty() ? 0 : solver.fmm.levels().front().order;
}

/// A grain of rock salt, and targets away from it, where its field is weak.
struct Grain {
  Points ions = lattice(11, 11, 11);
  Values charges = alternating(ions);
  Points probes = moved(make_points(Shape::cube, 600), 8, {20, 2, 2});
  Fields exact = plain_sum(coulomb, ions, probes, charges);
};

/// Targets that see a narrow Gaussian across a gap of nine times its width.
struct Tail {
  Kernel kernel = Kernel::gaussian(0.03);
  Points sources = make_points(Shape::cube, 6000);
  Points targets = moved(make_points(Shape::cube, 4000, 2), 1, {1.27, 0, 0});
  Values charges = ones(sources.size());
  Fields exact = plain_sum(gaussian(0.03), sources, targets, charges);
};

class Refining : public DeviceTest {};

TEST_P(Refining, MendsAFirstGuessThatIsTooCoarse) {
  const Grain grain;
  Solver<double> solver(device(), Kernel::laplace(), {.tolerance = 1e-3});
  solver.problem.gradient = true;
  solver.set_points(grain.ions, grain.probes);
  const int guess = order_of(solver);
  EXPECT_GT(worst_error(solver.apply(grain.charges, unchecked), grain.exact), 3e-3);
  EXPECT_FALSE(solver.fmm.measured_error());

  const Fields fields = solver.apply(grain.charges);
  expect_close(fields, grain.exact, 1e-3);
  EXPECT_GT(order_of(solver), guess);
  const ErrorEstimate measured = solver.fmm.measured_error().value_or(ErrorEstimate{});
  EXPECT_NEAR(measured.potential / relative_error(fields.potential, grain.exact.potential), 1, 0.4);
  EXPECT_NEAR(measured.gradient / relative_error(fields.gradient, grain.exact.gradient), 1, 0.4);
  EXPECT_EQ(measured.hessian, 0);
  // It's still an FMM, which the plan has learned.
  EXPECT_EQ(solver.apply(grain.charges, unchecked), fields);
  EXPECT_EQ(solver.apply(grain.charges), fields);
}

TEST_P(Refining, HoldsEachRightHandSideOnItsOwn) {
  const Grain grain;
  for (const bool host_arrays : {false, true}) {
    Solver<double> solver(device(), Kernel::laplace(),
                          {.tolerance = 1e-3, .host_arrays = host_arrays});
    if (host_arrays) solver.device = Device::cpu();
    solver.set_points(grain.ions, grain.probes);
    const Values both = appended(scaled(ones(grain.ions.size()), 1e6), grain.charges);
    const Values potential = solver.apply(both).potential;
    EXPECT_LT(
        relative_error(Values(potential.begin() + 600, potential.end()), grain.exact.potential),
        1e-3);
    EXPECT_EQ(solver.apply(both).potential, potential);
  }
}

// The error then sits at the few targets that are nearest to the charge, but not near.
TEST_P(Refining, FindsTheErrorAroundOneDominantCharge) {
  const Points points = make_points(Shape::cube, 20'000);
  constexpr double sigma = 0.04;
  Solver<double> solver(device(), Kernel::gaussian(sigma), {.tolerance = 1e-3});
  solver.problem.hessian = true;
  solver.set_points(points);
  for (std::size_t charged = 0; charged < 12; ++charged) {
    Values charges(points.size());
    charges[charged] = 1;
    Values exact;
    for (const Point& target : points) {
      Point r;
      for (int axis = 0; axis < 3; ++axis) r[axis] = target[axis] - points[charged][axis];
      const double value = gaussian(sigma)(r)[0] / sigma / sigma;
      for (const auto& [a, b] : {std::pair(0, 0), {1, 1}, {2, 2}, {0, 1}, {0, 2}, {1, 2}}) {
        exact.push_back(value * (r[a] * r[b] / sigma / sigma - (a == b ? 1 : 0)));
      }
    }
    EXPECT_LE(relative_error(solver.apply(charges).hessian, exact), 1e-3) << charged;
  }
}

TEST_P(Refining, ServesTheTranspose) {
  const Grain grain;
  Solver<double> solver(device(), Kernel::laplace(), {.tolerance = 1e-3, .leaf_size = 20});
  solver.problem.gradient = true;
  solver.set_points(grain.probes, grain.ions);
  EXPECT_GT(worst_error(solver.apply_transposed(grain.charges, unchecked), grain.exact), 3e-3);
  expect_close(solver.apply_transposed(grain.charges), grain.exact, 1e-3);
}

TEST_P(Refining, ServesDipolesAndHessians) {
  for (const char* name : {"multiquadric", "sheared_matern"}) {
    SCOPED_TRACE(name);
    const Physics physics = physics_named(name);
    const Points line = make_points(Shape::line, 700);
    const Values dipoles = signed_charges(3 * line.size());
    Solver<double> solver(device(), physics.kernel, {.tolerance = 1e-3, .leaf_size = 20});
    solver.problem.gradient = solver.problem.hessian = true;
    const Points between = moved(line, 0.999, {0.0003, 0, 0});
    solver.set_points(line, between);
    expect_close(solver.product({}, dipoles),
                 sum_exactly(physics, line, between, ones(line.size()), dipoles).of_dipoles, 1e-3);
  }
}

TEST_P(Refining, KeepsItsLessonUntilThePointsChangeAndChargesAreEasy) {
  const Grain grain;
  Solver<double> solver(device(), Kernel::laplace(), {.tolerance = 1e-3, .leaf_size = 30});
  solver.set_points(grain.ions, grain.probes);
  const Values easy = ones(grain.ions.size());
  const Fields first = solver.expect_accurate(easy);
  const int guess = order_of(solver);
  const std::int64_t near_pairs = solver.fmm.near_pair_count();

  EXPECT_LT(relative_error(solver.apply(grain.charges).potential, grain.exact.potential), 1e-3);
  const int learned = order_of(solver);
  EXPECT_GT(learned, guess);
  EXPECT_EQ(solver.fmm.near_pair_count(), near_pairs);
  solver.apply(easy);
  solver.set_points(grain.ions, grain.probes);
  EXPECT_EQ(order_of(solver), learned);

  solver.apply(easy);
  EXPECT_EQ(order_of(solver), learned);
  solver.set_points(grain.ions, grain.probes);
  EXPECT_EQ(order_of(solver), guess);
  EXPECT_EQ(solver.apply(easy), first);
}

TEST_P(Refining, LeavesAnOrderOfTheCallersAlone) {
  const Grain grain;
  Solver<double> solver(device(), Kernel::laplace(), {.tolerance = 1e-3, .order = 4});
  solver.set_points(grain.ions, grain.probes);
  EXPECT_GT(worst_error(solver.apply(grain.charges), grain.exact), 3e-3);
  EXPECT_EQ(order_of(solver), 4);
  EXPECT_FALSE(solver.fmm.measured_error());
}

TEST_P(Refining, PassesNaNThrough) {
  Solver<float> solver(device(), Kernel::laplace(), {});
  solver.set_points(grid());
  const Fields before = solver.apply(ones(4913), unchecked);
  Values charges = ones(4913);
  charges[77] = NAN;
  EXPECT_TRUE(std::isnan(solver.apply(charges).potential[0]));
  EXPECT_TRUE(std::isnan(solver.fmm.measured_error().value_or(ErrorEstimate{}).potential));
  EXPECT_EQ(solver.apply(ones(4913), unchecked), before);
}

TEST_P(Refining, SumsATailDirectlyForThatCallAlone) {
  const Tail tail;
  // A plan in float might first turn to double, which would last.
  Solver<double> solver(device(), tail.kernel, {.reduced_precision = false, .leaf_size = 30});
  solver.problem.gradient = true;
  solver.set_points(tail.sources, tail.targets);
  const Fields guess = solver.apply(tail.charges, unchecked);
  EXPECT_GT(worst_error(guess, tail.exact), 0.1);
  expect_close(solver.apply(tail.charges), tail.exact, 1e-4);
  EXPECT_LT(solver.fmm.measured_error().value_or(ErrorEstimate{1, 1, 1}).gradient, 1e-4);
  EXPECT_EQ(solver.apply(tail.charges, unchecked), guess);
}

TEST_P(Refining, FindsTheOneTargetThatATailReaches) {
  Tail tail;
  tail.targets = with(moved(tail.targets, 1, {1.5, 0, 0}), {1.7, 0.4, 0.6});
  Solver<double> solver(device(), Kernel::gaussian(0.02), {});
  solver.set_points(tail.sources, tail.targets);
  const Values exact =
      plain_sum(gaussian(0.02), tail.sources, tail.targets, tail.charges).potential;
  ASSERT_GT(exact.back(), 0);
  EXPECT_NEAR(solver.apply(tail.charges).potential.back() / exact.back(), 1, 1e-4);
}

TEST_P(Refining, LeavesAFarFieldThatAddsUpWithTheNearPairs) {
  // The first is refined, and the second summed directly.
  for (const double gap : {0.0, 0.2}) {
    const double sigma = gap == 0 ? 0.3 : 0.02;
    const Points sources = moved(lattice(11, 11, 11), 1.0 / 11);
    const Points targets = moved(make_points(Shape::cube, 500), 1, {gap == 0 ? 0 : 1 + gap, 0, 0});
    const Values charges = alternating(lattice(11, 11, 11));
    Solver<double> solver(device(), Kernel::gaussian(sigma),
                          {.tolerance = 1e-3, .host_arrays = true, .leaf_size = 30});
    solver.device = Device::cpu();
    solver.set_points(sources, targets);
    std::vector<std::int64_t> rows(targets.size() + 1);
    std::vector<std::int32_t> columns(solver.fmm.near_pair_count());
    solver.fmm.near_pairs(rows, columns);
    Values sum = solver.apply(charges, {.far_field_only = true}).potential;
    for (std::size_t i = 0; i < targets.size(); ++i) {
      for (std::int64_t pair = rows[i]; pair < rows[i + 1]; ++pair) {
        const Point r = moved({sources[columns[pair]]}, -1, targets[i])[0];
        sum[i] += gaussian(sigma)(r)[0] * charges[columns[pair]];
      }
    }
    EXPECT_FALSE(columns.empty());
    EXPECT_LT(relative_error(sum, plain_sum(gaussian(sigma), sources, targets, charges).potential),
              1e-3);
  }
}

TEST_P(Refining, ReachesTheFloorInAPerfectCrystal) {
  const Points ions = lattice(7, 7, 7);
  const Values charges = alternating(ions);
  const FmmOptions options{.period = {8, 8, 8}};
  Solver<float> solver(device(), Kernel::laplace(), options);
  solver.problem.gradient = true;
  solver.set_points(ions);
  const Fields fields = solver.apply(charges);
  // Madelung's constant, and no forces. The squares of the terms of one add up to over 15.
  EXPECT_LT(relative_error(fields.potential, scaled(charges, -1.747564594633)), 1e-4);
  double square = 0;
  for (const double value : fields.gradient) square += value * value;
  EXPECT_LT(std::sqrt(square / 512), 1e-6 * std::sqrt(15));
}

TEST_P(Refining, MakesALinearMapOnceAndKeepsIt) {
  const Grain grain;
  Solver<double> solver(device(), Kernel::laplace(), {.tolerance = 1e-3});
  solver.set_points(grain.ions, grain.probes);
  solver.fmm = solver.fmm.linear();
  EXPECT_TRUE(solver.fmm.measured_error());
  const Values random = signed_charges(grain.ions.size());
  const Fields before = solver.expect_accurate(random);
  EXPECT_GT(worst_error(solver.apply(grain.charges), grain.exact), 1e-2);
  EXPECT_EQ(solver.apply(random), before);
}

TEST_P(Refining, MakesALinearMapOfDirectSumsInATail) {
  const Tail tail;
  Solver<double> solver(device(), tail.kernel, {.leaf_size = 30});
  solver.set_points(tail.sources, tail.targets);
  solver.fmm = solver.fmm.linear();
  EXPECT_LT(worst_error(solver.apply(tail.charges), tail.exact), 1e-4);
  const Values back = signed_charges(tail.targets.size());
  EXPECT_LT(worst_error(solver.apply_transposed(back),
                        plain_sum(gaussian(0.03), tail.targets, tail.sources, back)),
            1e-4);
}

TEST_P(Refining, IsWholeAfterAFailedAllocation) {
  const Grain grain;
  const auto run = [&](std::int64_t failing) {
    const auto allocator = std::make_shared<CountingAllocator>(device());
    Solver<double> solver(device(allocator), Kernel::laplace(),
                          {.tolerance = 1e-2, .leaf_size = 30});
    solver.set_points(grain.ions, grain.probes);
    const std::int64_t before = allocator->calls;
    if (failing >= 0) allocator->failing_call = before + failing;
    try {
      const Fields fields = solver.apply(grain.charges);
      return std::pair(fields, allocator->calls - before);
    } catch (const Error& error) {
      EXPECT_EQ(error.code(), ErrorCode::out_of_memory);
    }
    return std::pair(solver.apply(grain.charges), std::int64_t{0});
  };
  const auto [fields, calls] = run(-1);
  EXPECT_GT(calls, 8);
  for (std::int64_t failing = 0; failing < calls; failing += 3)
    EXPECT_EQ(run(failing).first, fields);
}

FARFOLD_ON_EACH_DEVICE(Refining);

TEST(DirectSums, PastTheirLimitAreRefusedBeforeTheyStart) {
  const Points cloud = moved(make_points(Shape::cube, 600'000), 0.1);
  Solver<double> solver(Device::cpu(), Kernel::gaussian(0.03),
                        {.period = {1, 1, 1}, .leaf_size = 5000});
  solver.set_points(cloud, moved(cloud, 1, {0.5, 0.5, 0.5}));
  const int threads = omp_get_max_threads();
  omp_set_num_threads(1);
  EXPECT_THAT([&] { solver.apply(ones(cloud.size())); },
              fails_with(ErrorCode::unreachable_tolerance, "error of the potential is", "limit"));
  omp_set_num_threads(threads);
  EXPECT_GT(solver.fmm.measured_error().value_or(ErrorEstimate{}).potential, 1e-4);
}

class Units : public DeviceTest {};

TEST_P(Units, DoNotMatterInFloat) {
  const Points cloud = make_points(Shape::plummer, 1500);
  const Values charges = signed_charges(cloud.size());
  const Fields exact = plain_sum(coulomb, cloud, cloud, charges);
  // Powers of 2: a galaxy in metres and kilograms, atoms in metres and coulombs, and the ends of
  // the range for the charges alone.
  for (const auto& [length, charge] :
       {std::pair{66, 100}, {-30, -63}, {-70, -120}, {20, 126}, {-8, -125}}) {
    SCOPED_TRACE(length);
    Solver<float> solver(device(), Kernel::laplace(), {.tolerance = 1e-3, .leaf_size = 20});
    solver.float_points = solver.problem.gradient = true;
    solver.set_points(moved(cloud, std::ldexp(1, length)));
    const Fields fields = solver.apply(scaled(charges, std::ldexp(1, charge)));
    expect_close({scaled(fields.potential, std::ldexp(1, length - charge)),
                  scaled(fields.gradient, std::ldexp(1, 2 * length - charge))},
                 exact, 1e-3);
  }
}

TEST_P(Units, OfCrowdedPointsMayDifferFromThoseOfTheRest) {
  const Points cube = make_points(Shape::cube, 1000);
  Solver<float> solver(device(), Kernel::laplace(), {.tolerance = 1e-2, .leaf_size = 24});
  solver.set_points(joined(cube, moved(cube, 1e-15)));
  solver.expect_accurate_far_field();
  // In float the square of this distance underflows.
  solver.set_points({{0, 0, 0}, {1e-25, 0, 0}, {1, 0, 0}});
  EXPECT_NEAR(solver.apply(ones(3)).potential[0] / 1e25, 1, 1e-6);
}

TEST_P(Units, OfAResultBeyondItsTypeAreRefused) {
  Solver<float> narrow(device(), Kernel::laplace(), {});
  narrow.set_points(grid());
  EXPECT_THAT([&] { narrow.apply(scaled(ones(4913), 1e37)); },
              fails_with(ErrorCode::unreachable_tolerance, "beyond the range"));
  EXPECT_NEAR(narrow.apply(scaled(ones(4913), 1e35)).potential[0] / 1e35 / corner_potential, 1,
              1e-4);

  Solver<double> wide(device(), Kernel::laplace(), {});
  wide.set_points(grid());
  EXPECT_THAT([&] { wide.apply(scaled(ones(4913), 1e307)); },
              fails_with(ErrorCode::not_finite, "even in double"));
  EXPECT_NEAR(wide.apply(scaled(ones(4913), 1e300)).potential[0] / 1e300 / corner_potential, 1,
              1e-4);
}

TEST_P(Units, OfAFlatKernelLeaveItsGradient) {
  const Points speck = moved(make_points(Shape::cube, 2000), 0x1p-13);
  const Values charges = ones(speck.size());
  Solver<float> solver(device(), Kernel::gaussian(1), {.leaf_size = 30});
  solver.float_points = solver.problem.gradient = true;
  solver.set_points(speck);
  const Fields exact = plain_sum(gaussian(1), speck, speck, charges);
  EXPECT_GT(worst_error(solver.apply(charges, unchecked), exact), 1e-2);
  expect_close(solver.apply(charges), exact, 1e-4);
}

FARFOLD_ON_EACH_DEVICE(Units);

}  // namespace
}  // namespace farfold::test

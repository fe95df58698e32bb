// The exact sums of periodic boxes, and points that are whole periods apart.

#include <gmock/gmock.h>

#include <cmath>
#include <complex>
#include <numbers>

#include "farfold/direct_sum.hpp"
#include "farfold/formula.hpp"
#include "fmm/harness.hpp"
#include "fmm/periodic_sums.hpp"
#include "fmm/sums/summation.hpp"
#include "support/devices.hpp"
#include "support/errors.hpp"

namespace farfold::test {
namespace {

class PeriodicDirect : public DeviceTest {};
FARFOLD_ON_EACH_DEVICE(PeriodicDirect);

constexpr Point unit_box = {1, 1, 1};

/// Uniform in the box, and over `height` along an open axis.
Points fill(const Point& period, int count, double height = 1, std::uint64_t seed = 1) {
  Random random(seed);
  Points points(count);
  for (Point& point : points) {
    for (int axis = 0; axis < 3; ++axis) {
      point[axis] = (uniform(random) + 1) / 2 * (period[axis] == 0 ? height : period[axis]);
    }
  }
  return points;
}

Values neutral_charges(std::size_t count) {
  Values charges = signed_charges(count);
  for (std::size_t i = 0; i < count / 2; ++i) charges[count - 1 - i] = -charges[i];
  return charges;
}

template <class Real = double>
Fields sum(const Device& device, const Kernel& kernel, const Problem& problem,
           const DirectSumOptions& options, const Values& charges, const Values& dipoles = {}) {
  Arrays<Real> arrays(device, charges, dipoles, blank_fields(kernel, problem, charges, dipoles));
  if (problem.targets) {
    direct_sum(device, kernel, problem.sources, *problem.targets, arrays.inputs(), arrays.outputs(),
               options);
  } else {
    direct_sum(device, kernel, problem.sources, arrays.inputs(), arrays.outputs(), options);
  }
  return arrays.fields();
}

/// `Summation` at all the points, which are wrapped, for a real scalar kernel.
Values summed(const Device& device, const Kernel& kernel, const Point& period, const Points& points,
              std::int64_t targets, const Values& charges, double accuracy, bool transposed = false,
              bool rough = false) {
  using namespace detail;
  const DeviceScope scope(device);
  const Buffer<Point> on_device = copy_to(device, points);
  const Buffer<double> values = copy_to(device, charges);
  Buffer<double> fields(device, targets, "the sums");
  Workspace workspace(device, {}, 0);
  DirectProblem problem{{on_device.data(), false, std::ssize(points)},
                        SourceValues::packed(values.data(), 1, false),
                        on_device.data(),
                        targets,
                        {.transposed = transposed},
                        1};
  problem.is_dense = problem.rough = rough;
  Summation(device, kernel, NearField(device, kernel), period)
      .run(workspace, problem, accuracy, fields.data());
  return fields.to_host();
}

TEST_P(PeriodicDirect, LaplaceIsEwaldsSum) {
  const std::pair<Point, double> boxes[] = {
      {unit_box, 1},    {{1, 1.3, 31.07}, 1}, {{330, 1, 1}, 1}, {{1, 1.3, 0}, 1},
      {{0, 1, 1}, 100}, {{2, 0, 2}, 0},       {{0, 0, 0.3}, 1}, {{1, 0, 0}, 15}};
  for (const auto& [period, height] : boxes) {
    SCOPED_TRACE(::testing::PrintToString(period));
    const Points points = moved(fill(period, 70, height), 1, {-3, 0.5, 2});
    const Values charges = neutral_charges(points.size());
    expect_close(sum(device(), Kernel::laplace(), {.sources = points, .gradient = true},
                     {.period = period}, charges),
                 ewald_laplace(period, points, charges, points), 1e-12);
  }
}

TEST_P(PeriodicDirect, ManySourcesPassInChunks) {
  const Points points = fill(unit_box, device().is_cuda() ? 300'001 : 20'001);
  const Points targets = fill(unit_box, 3, 1, 5);
  const Values charges = signed_charges(points.size());
  const Problem problem{points, targets, true};
  const DirectSumOptions options{.period = unit_box, .neutralise = true};
  const Fields fields = sum(device(), Kernel::laplace(), problem, options, charges);
  expect_close(fields, ewald_laplace(unit_box, points, charges, targets), 1e-11);
  EXPECT_EQ(sum(device(), Kernel::laplace(), problem, options, charges), fields);
  expect_close(sum<float>(device(), Kernel::laplace(), problem, options, charges), fields, 1e-7);
}

TEST_P(PeriodicDirect, StokesletHasNoMeanFlow) {
  for (const Point& period : {unit_box, Point{0.7, 20, 1}}) {
    const Points points = fill(period, 50);
    const Values forces = signed_charges(3 * points.size());
    expect_close(sum(device(), Kernel::stokeslet(), {.sources = points, .gradient = true},
                     {.period = period}, forces),
                 ewald_stokeslet(period, points, forces), 1e-12);
  }
}

TEST_P(PeriodicDirect, RockSaltHasMadelungsConstantAndNoForces) {
  const Points ions = lattice(7, 7, 7);
  Values charges;
  for (const auto& [x, y, z] : ions) charges.push_back(std::fmod(x + y + z, 2) == 0 ? 1 : -1);
  const Fields fields = sum(device(), Kernel::laplace(), {.sources = ions, .gradient = true},
                            {.period = {8, 8, 8}}, charges);
  for (std::size_t i = 0; i < ions.size(); ++i) {
    EXPECT_NEAR(fields.potential[i] * charges[i], -1.7475645946331822, 1e-13);
  }
  EXPECT_THAT(fields.gradient, ::testing::Each(::testing::DoubleNear(0, 1e-13)));
}

TEST_P(PeriodicDirect, DipolesAndHessiansAreDifferences) {
  const std::pair<Kernel, Point> cases[] = {{Kernel::laplace(), {1, 1.2, 0.9}},
                                            {Kernel::laplace(), {1, 0, 1}},
                                            {Kernel::laplace(), {0, 1, 0}},
                                            {Kernel::stokeslet(), {1, 1.2, 0.9}}};
  constexpr double step = 1e-5;
  constexpr int entries[6][2] = {{0, 0}, {1, 1}, {2, 2}, {0, 1}, {0, 2}, {1, 2}};
  for (const auto& [kernel, period] : cases) {
    SCOPED_TRACE(kernel.traits().name + ::testing::PrintToString(period));
    const Problem problem{fill(period, 10), fill(period, 7, 1, 5), true, false, true};
    const Values dipoles = signed_charges(problem.sources.size() * 3 * kernel.source_components());
    const DirectSumOptions options{.period = period};
    const Fields fields = sum(device(), kernel, problem, options, {}, dipoles);

    Problem pairs = problem;
    pairs.sources.clear();
    Values charges;
    for (int i = 0; i < 6; ++i) {
      Point shift{};
      shift[i / 2] = i % 2 == 0 ? step : -step;
      pairs.sources = joined(pairs.sources, moved(problem.sources, 1, shift));
      for (std::size_t at = i / 2; at < dipoles.size(); at += 3) {
        charges.push_back(dipoles[at] / (2 * shift[i / 2]));
      }
    }
    expect_close(fields, sum(device(), kernel, pairs, options, charges), 1e-6);

    Values hessian(fields.hessian.size());
    for (int entry = 0; entry < 6; ++entry) {
      for (const double side : {step, -step}) {
        Point shift{};
        shift[entries[entry][0]] = side;
        const Problem nearby{problem.sources, moved(*problem.targets, 1, shift), true};
        const Values gradient = sum(device(), kernel, nearby, options, {}, dipoles).gradient;
        for (std::size_t i = 0; i < gradient.size() / 3; ++i) {
          hessian[6 * i + entry] += gradient[3 * i + entries[entry][1]] / (2 * side);
        }
      }
    }
    EXPECT_LE(relative_error(fields.hessian, hessian), 1e-6);
  }
}

TEST_P(PeriodicDirect, DecayingKernelsAreSumsOverImages) {
  const std::tuple<Kernel, Point, int> cases[] = {
      {Kernel::yukawa(4), {1, 1.2, 1.1}, 9},     {Kernel::yukawa(60), unit_box, 2},
      {Kernel::yukawa(1), {1, 0, 1.2}, 36},      {Kernel::yukawa(0.02), {0, 0, 1}, 1800},
      {Kernel::yukawa(3), {0, 1, 0}, 14},        {Kernel::gaussian(0.4), {1, 1.2, 5}, 4},
      {Kernel::gaussian(0.02), unit_box, 1},     {Kernel::matern(2.5, 0.3), {1, 1, 0}, 7},
      {Kernel::helmholtz({5, 2}), {1, 0, 0}, 20}};
  for (const auto& [kernel, period, images] : cases) {
    SCOPED_TRACE(kernel.traits().name + ::testing::PrintToString(period));
    const Problem problem{.sources = fill(period, 16), .gradient = true, .hessian = true};
    const Values charges = signed_charges(problem.sources.size() * (kernel.is_complex() ? 2 : 1));
    const Values dipoles = signed_charges(3 * charges.size(), 3);
    expect_close(sum(device(), kernel, problem, {.period = period}, charges, dipoles),
                 sum_of_copies(kernel, period, images, problem, charges, dipoles), 1e-12);
  }
}

TEST_P(PeriodicDirect, FarTargetsKeepTheirDigits) {
  const Point period = {1, 1, 0};
  const Problem problem{fill(period, 8), moved(fill(period, 4, 1, 5), 1, {0, 0, 20})};
  const Kernel kernel = Kernel::yukawa(3);
  expect_close(sum(device(), kernel, problem, {.period = period}, ones(8)),
               sum_of_copies(kernel, period, 28, problem, ones(8)), 1e-12);
}

TEST_P(PeriodicDirect, ALongBoxTakesFewImages) {
  const Point period = {1, 1, 330};
  const Points points = moved(fill(unit_box, 12), 3);
  const Kernel kernel = Kernel::matern(1.5, 0.2);
  expect_close(sum(device(), kernel, {points}, {.period = period}, ones(12)),
               sum_of_copies(kernel, {1, 1, 0}, 8, {points}, ones(12)), 1e-12);
}

TEST_P(PeriodicDirect, FindsCopiesAmongManyPoints) {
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

TEST_P(PeriodicDirect, WeakScreeningTendsToLaplace) {
  constexpr double kappa = 1e-4;
  for (const Point& period : {unit_box, Point{1, 1, 0}, Point{1, 0, 0}}) {
    SCOPED_TRACE(::testing::PrintToString(period));
    const Points points = fill(period, 20);
    const Values charges = neutral_charges(points.size());
    const Problem problem{.sources = points, .gradient = true};
    const Values gradient =
        sum(device(), Kernel::yukawa(kappa), problem, {.period = period}, charges).gradient;
    // A slab's mean field changes in the first order.
    EXPECT_LE(relative_error(gradient, ewald_laplace(period, points, charges, points).gradient),
              period == Point({1, 1, 0}) ? kappa : 10 * kappa * kappa);
  }
  // A charge's own images along a wire are a logarithm's series.
  const Fields own =
      sum(device(), Kernel::yukawa(kappa), {{{0, 0, 0}}}, {.period = {1, 0, 0}}, {1});
  EXPECT_NEAR(own.potential[0], -2 * std::log(-std::expm1(-kappa)), 1e-12);
}

TEST_P(PeriodicDirect, ExcludeSelfKeepsThePointsOtherImages) {
  const Points points = fill(unit_box, 20);
  const Values charges = signed_charges(points.size());
  const Kernel kernel = Kernel::gaussian(0.5);
  Values exact = sum_over_images(kernel, unit_box, 5, points, charges);
  for (std::size_t i = 0; i < exact.size(); ++i) exact[i] -= charges[i];
  expect_close(sum(device(), kernel, {points}, {.exclude_self = true, .period = unit_box}, charges),
               {exact, {}}, 1e-12);
}

TEST(PeriodicDirectOnCpu, TakesAPlainCallable) {
  const Kernel kernel([](double x, double y, double z) {
    return std::exp(-4 * ((x - 0.2) * (x - 0.2) + y * y + 3 * z * z));
  });
  const Points points = fill(unit_box, 12);
  const Values charges = signed_charges(points.size());
  expect_close(sum(Device::cpu(), kernel, {points}, {.period = unit_box}, charges),
               {sum_over_images(kernel, unit_box, 4, points, charges), {}}, 1e-12);
}

TEST_P(PeriodicDirect, TransposesAKernelWithoutParity) {
  const auto shifted = [](double centre) {
    return trace_kernel([centre](const Formula& x, const Formula& y, const Formula& z) {
      return exp(-6 * ((x - centre) * (x - centre) + y * y + z * z));
    });
  };
  const Points points = fill(unit_box, 12);
  const Values charges = signed_charges(points.size());
  EXPECT_LE(relative_error(summed(device(), shifted(0.3), unit_box, points, 12, charges, 0, true),
                           sum_over_images(shifted(-0.3), unit_box, 4, points, charges)),
            1e-12);
}

TEST_P(PeriodicDirect, MeetsALooserAccuracy) {
  const std::pair<Kernel, Point> cases[] = {
      {Kernel::laplace(), unit_box},      {Kernel::laplace(), {1, 1, 0}},
      {Kernel::laplace(), {0, 0.3, 0}},   {Kernel::yukawa(10), unit_box},
      {Kernel::gaussian(0.05), unit_box}, {Kernel::matern(0.5, 0.2), unit_box}};
  for (const auto& [kernel, period] : cases) {
    SCOPED_TRACE(kernel.traits().name + ::testing::PrintToString(period));
    const Points points = fill(period, 200);
    const Values charges = neutral_charges(points.size());
    const Values exact = summed(device(), kernel, period, points, 32, charges, 0);
    for (const double accuracy : {1e-4, 1e-7, 1e-10}) {
      EXPECT_LE(
          relative_error(summed(device(), kernel, period, points, 32, charges, accuracy), exact),
          accuracy);
    }
  }
}

TEST_P(PeriodicDirect, RoughSumsMeetTheirAccuracy) {
  for (const Point& period : {unit_box, Point{1, 1.7, 0}, Point{0, 0.3, 0}}) {
    SCOPED_TRACE(::testing::PrintToString(period));
    const Points points = fill(period, 2000);
    const Values charges = neutral_charges(points.size());
    const auto sum = [&](double accuracy, bool rough) {
      return summed(device(), Kernel::laplace(), period, points, 32, charges, accuracy, false,
                    rough);
    };
    const Values exact = sum(0, false);
    for (const double accuracy : {1e-3, 1e-5}) {
      EXPECT_LE(relative_error(sum(accuracy, true), exact), accuracy);
    }
  }
}

TEST_P(PeriodicDirect, RefusesWhatFmmRefuses) {
  const Problem problem{fill(unit_box, 4)};
  const auto run = [&](const Kernel& kernel, const DirectSumOptions& options) {
    return [=] { sum(device(), kernel, problem, options, ones(4 * kernel.source_components())); };
  };
  const auto unsupported = [](const char* part) {
    return fails_with(ErrorCode::unsupported, part);
  };
  const Kernel laplace = Kernel::laplace();
  EXPECT_THAT(run(laplace, {.period = unit_box}),
              fails_with(ErrorCode::invalid_argument, "net charge is 4"));
  EXPECT_THAT(run(laplace, {.period = {1, -1, 1}}),
              fails_with(ErrorCode::invalid_argument, "period[1]"));
  EXPECT_THAT(run(laplace, {.neutralise = true}),
              fails_with(ErrorCode::invalid_argument, "three periods"));
  EXPECT_THAT(run(laplace, {.period = {1, 1, 0}, .neutralise = true}),
              unsupported("three periods"));
  EXPECT_THAT(run(Kernel::stokeslet(), {.period = {1, 1, 0}}), unsupported("all three"));
  EXPECT_THAT(run(Kernel::plummer(0.1), {.period = {1, 0, 0}}), unsupported("do not converge"));
  EXPECT_THAT(run(Kernel::polyharmonic(1), {.period = unit_box}),
              unsupported("cannot have a period"));
  EXPECT_THAT(run(Kernel::yukawa(1).with_anisotropy({{{2, 0, 0}, {0, 1, 0}, {0, 0, 1}}}),
                  {.period = unit_box}),
              unsupported("anisotropy"));
}

TEST_P(PeriodicDirect, TargetsWholePeriodsAwayAreAtDistanceZero) {
  for (const Point& period : {unit_box, Point{0.3, 0.3, 0}, Point{31.07, 31.07, 31.07}}) {
    SCOPED_TRACE(::testing::PrintToString(period));
    Points points = fill(period, 200, 0.3);
    // On the faces, and where the sums cut the box.
    points[0] = {0, 0, 0};
    points[1][0] = period[0] / 2;
    points[2][0] = period[0] * (1 - (2 - std::numbers::phi) / 2);
    const Values charges = neutral_charges(points.size());
    const Fields exact = {ewald_laplace(period, points, charges, points).potential, {}};
    Solver<double> solver(device(), Kernel::laplace(), {.tolerance = 1e-4, .period = period});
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

TEST_P(PeriodicDirect, SourcesWholePeriodsApartAreAtDistanceZero) {
  const Points once = fill(unit_box, 40);
  const Points given = joined(joined(moved(once, 1, {1, 0, 0}), once), moved(once, 1, {-2, 5, 1}));
  const Points same = joined(joined(once, once), once);
  const Values charges = neutral_charges(given.size());
  const Fields exact = {ewald_laplace(unit_box, same, charges, same).potential, {}};
  expect_close(sum(device(), Kernel::laplace(), {given}, {.period = unit_box}, charges), exact,
               1e-12);
  Solver<double> solver(device(), Kernel::laplace(), {.tolerance = 1e-4, .period = unit_box});
  solver.set_points(given);
  expect_close(solver.apply(charges), exact, 1e-4);
  solver.set_targets(given);
  expect_close(solver.apply(charges), exact, 1e-4);
}

TEST_P(PeriodicDirect, ClosePointsOfOneImageKeepTheirDetail) {
  const double next = std::nextafter(0.9, 1.0);
  const Points points = {{0.9, 0.2, 0.3}, {next, 0.2, 0.3}, {1e-12, 0.6, 0.6}, {3, 0.6, 0.6}};
  const Values charges = {1, -1, 1, -1};
  Solver<double> solver(device(), Kernel::laplace(), {.period = unit_box});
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

TEST_P(PeriodicDirect, NeutralityIsJudgedAtTheRoundingThatChargesShow) {
  Values saved;
  for (int i = 0; i < 10; ++i)
    saved.insert(saved.end(), {0.145F, -0.683F, 0.418F, 0.04F, 0.04F, 0.04F});
  for (const Point& period : {unit_box, Point{1, 1, 0}, Point{1, 0, 0}}) {
    const Points points = fill(period, 60);
    Solver<double> solver(device(), Kernel::laplace(), {.tolerance = 1e-4, .period = period});
    solver.set_points(points);
    expect_close(solver.apply(saved), {ewald_laplace(period, points, saved, points).potential, {}},
                 1e-4);

    Values charged = saved;
    charged[0] = 0.1451F;
    Values in_double = saved;
    in_double[0] += 1e-15;
    Values whole(60, 1 << 20);
    std::fill_n(whole.begin(), 30, -(1 << 20));
    whole[0] = 1;
    whole[59] = 0;
    for (const Values& charges : {charged, in_double, whole}) {
      EXPECT_THAT([&] { solver.apply(charges); },
                  fails_with(ErrorCode::invalid_argument, "net charge"));
    }
  }
}

}  // namespace
}  // namespace farfold::test

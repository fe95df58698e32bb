// The exact sums of periodic boxes.

#include <gmock/gmock.h>

#include <cmath>
#include <complex>
#include <utility>

#include "farfold/direct_sum.hpp"
#include "farfold/formula.hpp"
#include "fmm/harness.hpp"
#include "fmm/periodic_inputs.hpp"
#include "fmm/periodic_sums.hpp"
#include "fmm/sums/summation.hpp"
#include "support/devices.hpp"
#include "support/errors.hpp"

namespace farfold::test {
namespace {

class PeriodicDirect : public DeviceTest {};
FARFOLD_ON_EACH_DEVICE(PeriodicDirect);

using Rows = std::array<Point, 3>;

constexpr Rows triclinic = {{{1, 0.2, -0.1}, {0.35, 0.9, 0.2}, {-0.3, -0.3, 1.2}}};
constexpr Rows tilted_film = {{{0.8, 0.3, 0.5}, {}, {-0.2, 1.1, 0.4}}};
constexpr Rows tilted_wire = {{{}, {0.3, -0.5, 0.4}, {}}};

/// Each of `points` times a matrix.
template <class Array>
Array mapped(Array points, const Rows& matrix) {
  for (Point& point : points) {
    const Point given = std::exchange(point, {});
    for (int i = 0; i < 9; ++i) point[i % 3] += given[i / 3] * matrix[i / 3][i % 3];
  }
  return points;
}

/// Uniform in a cell, and over `height` along its open axes.
Points fill_cell(const Period& period, int count, double height = 1, std::uint64_t seed = 1) {
  const detail::Lattice cell(period);
  const auto side = [&](int axis) { return cell.repeats[axis] ? 1.0 : 0.0; };
  return mapped(fill({side(0), side(1), side(2)}, count, height, seed),
                std::to_array(cell.vectors));
}

/// Has `Summation` write so many values, for wrapped points and a real scalar kernel.
template <class Run>
Values with_summation(const Device& device, const Kernel& kernel, const Period& period,
                      const Points& points, const Values& charges, std::int64_t size,
                      const Run& run) {
  using namespace detail;
  const DeviceScope scope(device);
  const Buffer<Point> on_device = copy_to(device, points);
  const Buffer<double> values = copy_to(device, charges);
  Buffer<double> results(device, size, "the sums");
  Workspace workspace(device, {}, 0);
  const DirectProblem problem{{on_device.data(), false, std::ssize(points)},
                              SourceValues::packed(values.data(), 1, false),
                              on_device.data(),
                              std::ssize(points),
                              {},
                              1};
  run(Summation(device, kernel, NearField(device, kernel), {}).with(Lattice(period)), workspace,
      problem, results.data());
  return results.to_host();
}

/// The fields at the first `targets` points.
Values summed(const Device& device, const Kernel& kernel, const Period& period,
              const Points& points, std::int64_t targets, const Values& charges, double accuracy,
              detail::DirectShape shape = {}, bool rough = false) {
  return with_summation(device, kernel, period, points, charges, targets * shape.outputs(),
                        [&](const auto& summation, auto& workspace, auto problem, double* fields) {
                          problem.target_count = targets;
                          problem.shape = shape;
                          problem.values = shape.outputs();
                          problem.is_dense = problem.rough = rough;
                          summation.run(workspace, problem, accuracy, fields);
                        });
}

Kernel off_centre(double centre) {
  return trace_kernel([centre](const Formula& x, const Formula& y, const Formula& z) {
    return exp(-6 * ((x - centre) * (x - centre) + y * y + z * z));
  });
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

TEST_P(PeriodicDirect, SkewedCellsHaveEwaldsSum) {
  Random random(17);
  for (int trial = 0; trial < 12; ++trial) {
    Rows rows{};
    for (int i = 0; i < 9; ++i) rows[i / 3][i % 3] = uniform(random);
    // Whole multiples of each other, which leave the lattice as it is.
    for (int i = 0; i < 3; ++i) rows[trial % 3][i] += (trial - 4) * rows[(trial + 1) % 3][i];
    for (int open = 0; open < trial % 4 - 1; ++open) rows[(trial / 4 + open) % 3] = {};
    SCOPED_TRACE(::testing::PrintToString(rows));
    const Points points = moved(fill(unit_box, 40, 1, trial), 3, {-7, 0, 2});
    const Values charges = neutral_charges(points.size());
    const Problem problem{.sources = points, .gradient = true};
    expect_close(sum(device(), Kernel::laplace(), problem, {.period = rows}, charges),
                 ewald_laplace(rows, points, charges, points), 1e-11);
    if (trial % 4 != 0) continue;
    const Values forces = signed_charges(3 * points.size());
    expect_close(sum(device(), Kernel::stokeslet(), problem, {.period = rows}, forces),
                 ewald_stokeslet(rows, points, forces), 1e-11);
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
  const std::pair<Kernel, Period> cases[] = {
      {Kernel::laplace(), {1, 1.2, 0.9}}, {Kernel::laplace(), {1, 0, 1}},
      {Kernel::laplace(), {0, 1, 0}},     {Kernel::stokeslet(), {1, 1.2, 0.9}},
      {Kernel::laplace(), tilted_film},   {Kernel::stokeslet(), triclinic}};
  constexpr double step = 1e-5;
  constexpr int entries[6][2] = {{0, 0}, {1, 1}, {2, 2}, {0, 1}, {0, 2}, {1, 2}};
  for (const auto& [kernel, period] : cases) {
    SCOPED_TRACE(kernel.traits().name + ::testing::PrintToString(period.vectors()));
    const Problem problem{fill_cell(period, 10), fill_cell(period, 7, 1, 5), true, false, true};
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
  const std::tuple<Kernel, Period, int> cases[] = {
      {Kernel::yukawa(4), {1, 1.2, 1.1}, 9},      {Kernel::yukawa(60), unit_box, 2},
      {Kernel::yukawa(1), {1, 0, 1.2}, 36},       {Kernel::yukawa(0.02), {0, 0, 1}, 1800},
      {Kernel::yukawa(3), {0, 1, 0}, 14},         {Kernel::gaussian(0.4), {1, 1.2, 5}, 4},
      {Kernel::gaussian(0.02), unit_box, 1},      {Kernel::matern(2.5, 0.3), {1, 1, 0}, 7},
      {Kernel::helmholtz({5, 2}), {1, 0, 0}, 20}, {Kernel::yukawa(5), triclinic, 8},
      {Kernel::yukawa(2), tilted_film, 20},       {Kernel::yukawa(1), tilted_wire, 50},
      {Kernel::gaussian(0.03), triclinic, 1},     {off_centre(0.3), triclinic, 4},
      {Kernel::matern(1.5, 0.2), tilted_film, 7}};
  for (const auto& [kernel, period, images] : cases) {
    SCOPED_TRACE(kernel.traits().name + ::testing::PrintToString(period.vectors()));
    const Problem problem{.sources = fill_cell(period, 16), .gradient = true, .hessian = true};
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
  const Points points = fill(unit_box, 12);
  const Values charges = signed_charges(points.size());
  EXPECT_LE(relative_error(summed(device(), off_centre(0.3), unit_box, points, 12, charges, 0,
                                  {.transposed = true}),
                           sum_over_images(off_centre(-0.3), unit_box, 4, points, charges)),
            1e-12);
}

TEST_P(PeriodicDirect, MeetsALooserAccuracy) {
  const std::pair<Kernel, Period> cases[] = {
      {Kernel::laplace(), triclinic},     {Kernel::gaussian(0.1), triclinic},
      {Kernel::laplace(), {1, 1, 1e4}},   {Kernel::laplace(), {1, 1e4, 1e4}},
      {Kernel::laplace(), unit_box},      {Kernel::laplace(), {1, 1, 0}},
      {Kernel::laplace(), {0, 0.3, 0}},   {Kernel::yukawa(10), unit_box},
      {Kernel::gaussian(0.05), unit_box}, {Kernel::matern(0.5, 0.2), unit_box}};
  for (const auto& [kernel, period] : cases) {
    SCOPED_TRACE(kernel.traits().name + ::testing::PrintToString(period.vectors()));
    const Points points = fill_cell(period, 200);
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
  const Period cells[] = {unit_box, {1, 1.7, 0}, {0, 0.3, 0}, triclinic, tilted_film, tilted_wire};
  for (const Period& period : cells) {
    SCOPED_TRACE(::testing::PrintToString(period.vectors()));
    const Points points = fill_cell(period, 2000);
    const Values charges = neutral_charges(points.size());
    const int derivatives = period.is_lengths() ? 0 : 1;
    const auto sum = [&](double accuracy, bool rough) {
      return summed(device(), Kernel::laplace(), period, points, 32, charges, accuracy,
                    {derivatives}, rough);
    };
    const Values exact = sum(0, false);
    for (const double accuracy : {1e-3, 1e-5}) {
      EXPECT_LE(relative_error(sum(accuracy, true), exact), accuracy);
    }
  }
}

TEST_P(PeriodicDirect, TheVirialIsTheEnergysSlope) {
  const Kernel laplace = Kernel::laplace();
  const std::tuple<Kernel, Period, double> cases[] = {{laplace, {}, 1},
                                                      {laplace, triclinic, 1},
                                                      {laplace, tilted_film, 1},
                                                      {laplace, tilted_wire, 1},
                                                      {laplace, {1, 1, 0}, 300},
                                                      {laplace, {1, 50, 70}, 1},
                                                      {Kernel::yukawa(1), triclinic, 1},
                                                      {Kernel::yukawa(0.2), tilted_film, 1},
                                                      {Kernel::yukawa(0.01), tilted_wire, 1},
                                                      {Kernel::gaussian(0.1), unit_box, 1},
                                                      {off_centre(0.3), {}, 1},
                                                      {off_centre(0.3), triclinic, 1}};
  constexpr double step = 1e-5;
  for (const auto& [kernel, period, height] : cases) {
    SCOPED_TRACE(kernel.traits().name + ::testing::PrintToString(period.vectors()));
    const Points points = fill_cell(period, 24, height);
    const bool is_closed = detail::Lattice(period).periods() == 3;
    const Values charges = is_closed ? signed_charges(24) : neutral_charges(24);
    Values slopes(9);
    for (int entry = 0; entry < 9; ++entry) {
      for (const double strain : {step, -step}) {
        Rows map = {{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}};
        map[entry / 3][entry % 3] += strain;
        const Values u = summed(device(), kernel, mapped(period.vectors(), map),
                                mapped(points, map), 24, charges, 0);
        for (int i = 0; i < 24; ++i) slopes[entry] -= charges[i] * u[i] / (4 * strain);
      }
    }
    const Values virial =
        with_summation(device(), kernel, period, points, charges, 9,
                       [](const auto& summation, auto& workspace, auto problem, double* nine) {
                         summation.virial(workspace, problem, 0, nine);
                       });
    EXPECT_LE(relative_error(virial, slopes), 1e-7);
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

TEST_P(PeriodicDirect, NeutralityIsJudgedAtTheRoundingThatChargesShow) {
  Values saved;
  for (int i = 0; i < 10; ++i)
    saved.insert(saved.end(), {0.145F, -0.683F, 0.418F, 0.04F, 0.04F, 0.04F});
  for (const Point& period : {unit_box, Point{1, 1, 0}, Point{1, 0, 0}}) {
    const Points points = fill(period, 60);
    Solver<double> solver(device(), Kernel::laplace(),
                          {.tolerance = 1e-4, .period = period, .leaf_size = 64});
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

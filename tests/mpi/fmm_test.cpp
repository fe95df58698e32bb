// `DistributedFmm` against direct sums. Every rank makes all points, and gives its share of them.

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "farfold/direct_sum.hpp"
#include "farfold/formula.hpp"
#include "fmm/harness.hpp"
#include "mpi/world.hpp"
#include "support/allocators.hpp"
#include "support/devices.hpp"
#include "support/errors.hpp"

namespace farfold::test {
namespace {

/// This rank's part of [right-hand side][item][value]. Shares grow with the rank and are scattered,
/// and the first of several ranks has none.
template <class T>
std::vector<T> mine(const std::vector<T>& all, std::size_t items, std::size_t nrhs = 1) {
  std::vector<T> own;
  const int size = world_size();
  for (std::size_t i = 0; i < all.size(); ++i) {
    const std::size_t item = i / (all.size() / nrhs / items) % items;
    const double place = std::sqrt(std::fmod(0.618034 * static_cast<double>(item), 1));
    if ((size == 1 ? 0 : 1 + static_cast<int>(place * (size - 1))) == world_rank())
      own.push_back(all[i]);
  }
  return own;
}

Points mine(const Points& all) { return mine(all, all.size()); }

double sum_over_ranks(double value) {
  MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  return value;
}

double norm_over_ranks(const Values& values) {
  return std::sqrt(
      sum_over_ranks(std::inner_product(values.begin(), values.end(), values.begin(), 0.0)));
}

struct Case {
  Kernel kernel = Kernel::laplace();
  FmmOptions options = {.tolerance = 1e-3};
  Problem problem = {make_points(Shape::cube, 6000)};
  bool dipoles = false, transposed = false;
  std::size_t nrhs = 1;
  Values charges = {}, radii = {};
  FmmApplyOptions apply = {};
};

class Spread : public DeviceTest {
 protected:
  /// With one process's FMM at a far tighter tolerance where `direct_sum` has no such option.
  static Fields exact(const Case& given, const Values& charges, const Values& dipoles) {
    const Problem& problem = given.problem;
    const Fields blank = blank_fields(given.kernel, problem, charges, dipoles, given.transposed);
    Arrays<double> arrays(Device::cpu(), charges, dipoles, blank);
    FmmOptions options = given.options;
    options.tolerance = 1e-7;
    options.host_arrays = false;
    if (!given.radii.empty() || given.transposed) {
      options.leaf_size = 1 << 20;  // all pairs are near
      Fmm<double> whole(Device::cpu(), given.kernel, options);
      problem.targets ? whole.set_points(problem.sources, *problem.targets, Softening(given.radii))
                      : whole.set_points(problem.sources, Softening(given.radii));
      given.transposed ? whole.apply_transposed(arrays.inputs(), arrays.outputs())
                       : whole.apply(arrays.inputs(), arrays.outputs());
      return mine_of(arrays.fields(), given);
    }
    const Points own = mine(problem.receivers());
    Arrays<double> part(Device::cpu(), charges, dipoles, mine_of(blank, given));
    direct_sum(Device::cpu(), given.kernel, problem.sources, own, part.inputs(), part.outputs(),
               {.period = options.period, .neutralise = options.neutralise});
    return part.fields();
  }

  static Fields mine_of(const Fields& all, const Case& given) {
    const std::size_t items =
        (given.transposed ? given.problem.sources : given.problem.receivers()).size();
    return {mine(all.potential, items, given.nrhs), mine(all.gradient, items, given.nrhs),
            mine(all.hessian, items, given.nrhs)};
  }

  /// Returns the ghosts of all ranks.
  template <class Real = double>
  static double expect_direct_sums(const Case& given) {
    const Problem& problem = given.problem;
    const std::size_t senders = (given.transposed ? problem.receivers() : problem.sources).size();
    const int components =
        given.transposed ? given.kernel.target_components() : given.kernel.source_components();
    const std::size_t reals =
        given.nrhs * senders * components * (given.kernel.is_complex() ? 2 : 1);
    const Values charges = given.dipoles           ? Values()
                           : given.charges.empty() ? signed_charges(reals)
                                                   : given.charges;
    const Values dipoles = given.dipoles ? signed_charges(3 * reals, 4) : Values();
    const Fields wanted = exact(given, charges, dipoles);

    DistributedFmm<Real> fmm(MPI_COMM_WORLD, device(), given.kernel, given.options);
    const Values radii = mine(given.radii, problem.sources.size());
    problem.targets
        ? fmm.set_points(mine(problem.sources), mine(*problem.targets), Softening(radii))
        : fmm.set_points(mine(problem.sources), Softening(radii));
    Arrays<Real> arrays(
        given.options.host_arrays ? Device::cpu() : device(), mine(charges, senders, given.nrhs),
        mine(dipoles, senders, given.nrhs),
        mine_of(blank_fields(given.kernel, problem, charges, dipoles, given.transposed), given));
    given.transposed ? fmm.apply_transposed(arrays.inputs(), arrays.outputs(), {}, given.apply)
                     : fmm.apply(arrays.inputs(), arrays.outputs(), {}, given.apply);
    Fields found = arrays.fields();
    for (const auto field : {&Fields::potential, &Fields::gradient, &Fields::hessian}) {
      std::ranges::transform(found.*field, wanted.*field, (found.*field).begin(), std::minus());
      const double error = norm_over_ranks(found.*field);
      EXPECT_LE(error, given.options.tolerance * norm_over_ranks(wanted.*field));
    }
    EXPECT_EQ(fmm.measured_error().has_value(), given.apply.check);
    EXPECT_LE(fmm.measured_error().value_or(ErrorEstimate{}).potential, given.options.tolerance);
    EXPECT_EQ(sum_over_ranks(
                  static_cast<double>(fmm.traffic().bytes_sent - fmm.traffic().bytes_received)),
              0);
    return sum_over_ranks(static_cast<double>(fmm.traffic().ghost_cells));
  }
};

TEST_P(Spread, GivesTheDirectSumWithFewGhosts) {
  const int count = 40'000;
  const double ghosts = expect_direct_sums<float>(
      {.options = {.tolerance = 1e-2},
       .problem = {.sources = make_points(Shape::sphere, count), .gradient = true}});
  EXPECT_LE(ghosts, 0.4 * count * (world_size() - 1));
  EXPECT_EQ(ghosts != 0, world_size() > 1);
}

TEST_P(Spread, ServesFarApartClustersWithProxiesAlone) {
  const Points cluster = make_points(Shape::plummer, 3000);
  const Points sources =
      joined(joined(cluster, moved(cluster, 1e-3, {1e4, 0, -50})), Points(200, {0, 9, 0}));
  expect_direct_sums(
      {.options = {.tolerance = 1e-4, .host_arrays = true}, .problem = {sources}, .nrhs = 2});
  const double ghosts = expect_direct_sums(
      {.problem = {
           .sources = cluster, .targets = moved(cluster, 1, {40, 40, 40}), .gradient = true}});
  EXPECT_LT(ghosts, 400 * world_size());
}

TEST_P(Spread, ServesDipolesHessiansAndTheTranspose) {
  const Problem problem{make_points(Shape::cube, 5000), make_points(Shape::sphere, 3000, 3), true,
                        false, true};
  const Kernel sheared = Kernel::yukawa(2).with_anisotropy({{{1, 0.5, 0}, {0, 3, 0}, {0.2, 0, 1}}});
  for (const bool transposed : {false, true}) {
    expect_direct_sums({.kernel = sheared,
                        .options = {.tolerance = 1e-2},
                        .problem = problem,
                        .dipoles = true,
                        .transposed = transposed});
    for (const Kernel& kernel : {Kernel::helmholtz({5, 1}), Kernel::biot_savart(0.05)}) {
      expect_direct_sums({.kernel = kernel,
                          .options = {.tolerance = 1e-2},
                          .problem = {problem.sources, problem.targets},
                          .transposed = transposed});
    }
  }
}

TEST_P(Spread, ServesPeriodicCells) {
  const Points points = moved(make_points(Shape::cube, 3000), 3, {-1, 0, 5});
  const Period oblique =
      std::array<Period::Vector, 3>{{{1, 0, 0}, {0.4, 1.1, 0}, {0.3, -0.2, 0.9}}};
  for (const Period& period : {Period(std::array{1.0, 1.0, 1.0}), oblique}) {
    expect_direct_sums({.options = {.tolerance = 1e-2, .period = period, .neutralise = true},
                        .problem = {.sources = points, .gradient = true}});
  }
  Values neutral = signed_charges(points.size() / 2);
  for (std::size_t i = 0; i < points.size() / 2; ++i) neutral.push_back(-neutral[i]);
  expect_direct_sums({.options = {.tolerance = 1e-2, .period = std::array{1.0, 0.0, 2.0}},
                      .problem = {points},
                      .charges = neutral});
}

// Proxies have the digits of doubles, and must not change what counts as whole periods apart.
TEST_P(Spread, FindsPeriodicCopiesToTheRoundingOfAllPoints) {
  constexpr double side = 0.7;
  const Points clusters = joined(moved(make_points(Shape::cube, 1500), 0.01, {0.1, 0.2, 0.1}),
                                 moved(make_points(Shape::cube, 1500, 2), 0.01, {0.6, 0.5, 0.4}));
  Points points =
      joined(joined(clusters, moved(lattice(3, 3, 3), side / 2)), Points(300, {side, 0, 0}));
  for (Point& point : points) {
    for (double& x : point) x = static_cast<float>(x);
  }
  Case given{
      .options = {.tolerance = 1e-2, .period = std::array{side, side, side}, .neutralise = true},
      .problem = {points},
      .apply = {.check = false}};
  const double unchecked = expect_direct_sums(given);
  given.apply = {};
  EXPECT_EQ(expect_direct_sums(given), unchecked);
}

TEST_P(Spread, SoftensWithTheLargerRadiusOfEachPair) {
  Case given{.problem = {.sources = make_points(Shape::cube, 4000), .gradient = true}};
  for (const double value : signed_charges(4000, 9))
    given.radii.push_back(0.3 * std::pow(value, 20));
  expect_direct_sums(given);
  given.transposed = true;
  expect_direct_sums(given);
}

// Each rank's part of the charges has a far larger field than the whole has.
TEST_P(Spread, RefinesTogetherForCrystalsAndTails) {
  const Points ions = lattice(18, 18, 18);
  Values signs;
  for (const auto& [x, y, z] : ions) signs.push_back(static_cast<int>(x + y + z) % 2 == 0 ? 1 : -1);
  expect_direct_sums(
      {.problem = {ions, moved(make_points(Shape::cube, 900), 17, {30, 0, 0})}, .charges = signs});
  const Points cube = make_points(Shape::cube, 5000);
  expect_direct_sums(
      {.kernel = Kernel::gaussian(0.2), .problem = {cube, moved(cube, 0.5, {2.1, 0, 0})}});
}

// The plane x = 0 parts sources from targets, and so the first rank's from the others'. The highest
// peak is of a source that travels as it is, and the next one is of proxies.
TEST_P(Spread, ChecksTheProxiesAtEachOfAFewPeaks) {
  const Points cube = make_points(Shape::cube, 1000);
  const Points sources = joined(
      joined({{-0.5, -50, -50}, {-0.02, -1.5, -1.5}}, moved(cube, 0.98, {-0.99, -1.99, -1.99})),
      moved(make_points(Shape::cube, 11'000), 1, {-60, 50, 50}));
  Values charges(sources.size());
  charges[0] = charges[1] = 1;
  const Points targets =
      joined({{0.25, -50, -50}, {1.01, -1.5, -1.5}}, moved(cube, 1, {60, -10, -10}));
  expect_direct_sums({.options = {.tolerance = 1e-4},
                      .problem = {.sources = sources, .targets = targets, .gradient = true},
                      .charges = charges});
}

TEST_P(Spread, ServesChargesWhoseSumsAreBeyondFloat) {
  const Points cluster = moved(make_points(Shape::cube, 3000), 0x1p20);
  const Points points = joined(cluster, moved(cluster, 1, {0x1p27, 0, 0}));
  expect_direct_sums<float>({.problem = {.sources = points, .gradient = true},
                             .charges = Values(points.size(), 0x1p127)});
}

TEST_P(Spread, ServesNoPointsAndAFew) {
  for (const int count : {1, 2, 30}) {
    expect_direct_sums(
        {.kernel = Kernel::gaussian(1), .problem = {make_points(Shape::cube, count + 1)}});
  }
  DistributedFmm<double> fmm(MPI_COMM_WORLD, device(), Kernel::laplace());
  fmm.set_points(Points());
  fmm.apply({}, {});
  fmm.set_targets(Points(2, Point{}));
  Arrays<double> arrays(device(), {}, {}, {Values(2, NAN), {}});
  fmm.apply({}, arrays.outputs());
  EXPECT_EQ(arrays.fields().potential, Values(2));
}

FARFOLD_ON_EACH_DEVICE(Spread);

/// For two ranks or more.
class SpreadRefusals : public DeviceTest {
 protected:
  template <class T>
  static T on_one(const T& odd, const T& usual) {
    return world_rank() == 1 ? odd : usual;
  }

  Values product(Fmm<double>& fmm) const {
    Arrays<double> arrays(device(), charges, {}, {Values(charges.size()), {}});
    fmm.apply(arrays.inputs(), arrays.outputs());
    return arrays.fields().potential;
  }

  static constexpr auto invalid = ErrorCode::invalid_argument;
  const Points points = make_points(Shape::cube, 1500, world_rank());
  const Values charges = signed_charges(points.size(), world_rank());
};

TEST_P(SpreadRefusals, OfOneRankReachAllAndLeaveThePlan) {
  const auto plan = [](const Kernel& kernel, const FmmOptions& options = {}) {
    return DistributedFmm<double>(MPI_COMM_WORLD, device(), kernel, options);
  };
  const Kernel laplace = Kernel::laplace();
  EXPECT_THAT([&] { plan(laplace, {.tolerance = on_one(2.0, 0.1)}); },
              fails_with(invalid, "on rank 1", "tolerance"));
  EXPECT_THAT([&] { plan(laplace, {.tolerance = on_one(0.2, 0.1)}).set_points(points); },
              fails_with(invalid, "differ in tolerance"));
  EXPECT_THAT([&] { plan(Kernel::yukawa(on_one(1, 2))).set_points(points); },
              fails_with(invalid, "differ in the kernel"));
  const auto mirrored = [&](double sign) {
    return laplace.with_anisotropy({{{sign, 0, 0}, {0, 2, 0}, {0, 0, 1}}});
  };
  EXPECT_THAT([&] { plan(mirrored(on_one(-1, 1))).set_points(points); },
              fails_with(invalid, "anisotropy"));
  const auto inverse = [](double at_zero) {
    return trace_radial_kernel([](const auto& r) { return 1 / r; }, {.at_zero = at_zero});
  };
  EXPECT_THAT([&] { plan(inverse(on_one(0, 1))).set_points(points); },
              fails_with(invalid, "at_zero"));
  const Points with_outlier = joined(points, {{1e4, 0, 0}});
  EXPECT_THAT([&] { plan(Kernel::gaussian(on_one(0.2, 0.1))).set_points(with_outlier); },
              fails_with(invalid, "differ in the kernel"));
  EXPECT_THAT([&] { plan(Kernel::helmholtz(99)).set_points(points); },
              fails_with(ErrorCode::unsupported, "short waves"));

  DistributedFmm<double> fmm = plan(laplace, {.tolerance = 1e-2});
  EXPECT_THAT([&] { product(fmm); }, fails_with(invalid, "no points yet"));
  fmm.set_points(points);
  const Values before = product(fmm);
  EXPECT_THAT([&] { fmm.set_points(on_one(Points(3, {0, NAN, 0}), points)); },
              fails_with(ErrorCode::not_finite, "on rank 1", "sources"));
  EXPECT_THAT([&] { fmm.set_points(points, Softening(on_one(Values{-1}, Values{1}))); },
              fails_with(invalid, "on rank 1", "softening[0]"));
  EXPECT_THAT([&] { world_rank() == 1 ? fmm.set_points(points, points) : fmm.set_points(points); },
              fails_with(invalid, "separate targets"));
  EXPECT_THAT([&] { world_rank() == 1 ? fmm.set_targets(points) : void(product(fmm)); },
              fails_with(invalid, "the call that they make"));
  Arrays<double> arrays(device(), on_one(Values(7), charges), {}, {Values(charges.size()), {}});
  EXPECT_THAT([&] { fmm.apply(arrays.inputs(), arrays.outputs()); },
              fails_with(invalid, "on rank 1", "charges"));
  EXPECT_THAT([&] { return fmm.linear(); }, fails_with(ErrorCode::unsupported, "linear"));
  EXPECT_EQ(product(fmm), before);

  fmm.set_period(std::array{1.0, 1.0, 1.0});
  EXPECT_THAT([&] { product(fmm); }, fails_with(invalid, "call set_points"));
  fmm.set_points(points);
  EXPECT_THAT([&] { product(fmm); }, fails_with(invalid, "net charge"));
}

TEST_P(SpreadRefusals, ForASumThatOverflowsThoughItsPartsDoNot) {
  DistributedFmm<float> fmm(MPI_COMM_WORLD, device(), Kernel::gaussian(99), {.tolerance = 1e-2});
  fmm.set_points(points);
  const double share = 4e38 / sum_over_ranks(static_cast<double>(points.size()));
  Arrays<float> arrays(device(), Values(points.size(), share), {}, {Values(points.size()), {}});
  EXPECT_THAT([&] { fmm.apply(arrays.inputs(), arrays.outputs()); },
              fails_with(ErrorCode::unreachable_tolerance, "overflows float"));
}

TEST_P(SpreadRefusals, ForProxiesBeyondDoubleButNotForNaN) {
  DistributedFmm<double> fmm(MPI_COMM_WORLD, device(), Kernel::laplace(), {.tolerance = 1e-2});
  fmm.set_points(moved(points, 1e10, {1e12 * world_rank(), 0, 0}));
  Values huge(points.size(), 1e308);
  const auto product = [&] {
    Arrays<double> arrays(device(), huge, {}, {Values(points.size()), {}});
    fmm.apply(arrays.inputs(), arrays.outputs());
  };
  EXPECT_THAT(product, fails_with(ErrorCode::not_finite, "overflow"));
  huge[7] = on_one<double>(NAN, 0);
  product();
  EXPECT_TRUE(std::isnan(fmm.measured_error().value_or(ErrorEstimate{}).potential));
}

TEST_P(SpreadRefusals, ForEachFailedAllocationReachAll) {
  const auto allocator = std::make_shared<CountingAllocator>(device());
  const FmmOptions options{.tolerance = 0.05, .leaf_size = 200};
  DistributedFmm<double> reference(MPI_COMM_WORLD, device(), Kernel::laplace(), options);
  reference.set_points(points);
  const Values wanted = product(reference);
  int failures = 0;
  for (bool failed = true; failed; failures += failed ? 1 : 0) {
    DistributedFmm<double> fmm(MPI_COMM_WORLD, device(allocator), Kernel::laplace(), options);
    allocator->failing_call = on_one<std::int64_t>(allocator->calls + failures, -1);
    for (const bool sets_points : {true, false}) {
      const auto step = [&] {
        if (sets_points) return fmm.set_points(points);
        EXPECT_EQ(product(fmm), wanted);
      };
      try {
        step();
      } catch (const Error& error) {
        EXPECT_EQ(error.code(), ErrorCode::out_of_memory) << error.what();
        step();
      }
    }
    failed = sum_over_ranks(
                 allocator->calls > allocator->failing_call && world_rank() == 1 ? 1 : 0) != 0;
  }
  EXPECT_GT(failures, 20);
  EXPECT_EQ(allocator->live_bytes, 0);
}

FARFOLD_ON_EACH_DEVICE(SpreadRefusals);

}  // namespace
}  // namespace farfold::test

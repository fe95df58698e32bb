// Components, dipoles, Hessians, flat points and anisotropy, against `sum_exactly`.

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <memory>
#include <numbers>
#include <numeric>
#include <string>
#include <tuple>

#include "farfold/stages.hpp"
#include "fmm/against_oracle.hpp"
#include "support/allocators.hpp"
#include "support/arrays.hpp"
#include "support/cells.hpp"
#include "support/devices.hpp"
#include "support/errors.hpp"

namespace farfold::test {
namespace {

constexpr int point_count = 1000;

class EachKernel : public testing::TestWithParam<std::tuple<std::string, std::string>> {
 protected:
  void SetUp() override {
    if (std::get<0>(GetParam()) == "cuda") FARFOLD_NEED_GPU();
  }

  static Device device() {
    return std::get<0>(GetParam()) == "cuda" ? Device::cuda() : Device::cpu();
  }

  const Physics physics = physics_named(std::get<1>(GetParam()));
  const Points cube = make_points(Shape::cube, point_count);
  const Points others = make_points(Shape::cube, point_count - 100, 5);
};

TEST_P(EachKernel, MeetsTheOracleBothWaysAndFolds) {
  Solver<double> solver(device(), physics.kernel, {.tolerance = 1e-3, .leaf_size = 16});
  solver.set_points(cube, others);
  expect_oracle(solver, physics, usual_growth);
  expect_oracle(solver, physics, usual_growth, true);
  EXPECT_GT(solver.fmm.levels().size(), 1);

  // Only the lists decide whether a level folds. A shear changes them, but leaves one full.
  Solver<double> plain(device(), Kernel::laplace(), {.order = 2, .leaf_size = 16});
  plain.set_points(cube, others);
  EXPECT_TRUE(std::ranges::count(solver.fmm.levels(), Method::folded, &LevelReport::method) > 0);
  if (!std::get<1>(GetParam()).starts_with("sheared")) {
    EXPECT_TRUE(std::ranges::equal(solver.fmm.levels(), plain.fmm.levels(), {},
                                   &LevelReport::method, &LevelReport::method));
  }

  solver.set_points(cube);
  expect_potentials(solver, physics);
}

class FlatSweep : public EachKernel {};

TEST_P(FlatSweep, MeetsTheToleranceInFloat) {
  // Thirds do not fit a float.
  Points flat = moved(cube, 2.0 / 3, {1.0 / 3, 0, 0});
  for (Point& point : flat) point[2] = 0;
  Solver<float> solver(device(), physics.kernel, {.tolerance = 2e-3, .leaf_size = 40});
  solver.flat_points = true;
  solver.set_points(flat);
  expect_potentials(solver, physics);
}

auto each_of(const std::vector<std::string>& devices, const std::vector<std::string>& kernels) {
  return testing::Combine(testing::ValuesIn(devices), testing::ValuesIn(kernels));
}

std::string name_of_case(const testing::TestParamInfo<EachKernel::ParamType>& test) {
  return std::get<0>(test.param) + "_" + std::get<1>(test.param);
}

const std::vector<std::string> kernel_names = {"laplace",
                                               "yukawa",
                                               "gaussian",
                                               "plummer",
                                               "helmholtz",
                                               "damped_helmholtz",
                                               "stokeslet",
                                               "stresslet",
                                               "biot_savart",
                                               "smooth_biot_savart",
                                               "matern1",
                                               "matern3",
                                               "matern5",
                                               "multiquadric",
                                               "polyharmonic1",
                                               "polyharmonic2",
                                               "polyharmonic3",
                                               "traced_radial",
                                               "traced_odd",
                                               "sheared_matern",
                                               "sheared_biot_savart"};

INSTANTIATE_TEST_SUITE_P(On, EachKernel, each_of({"cpu", "cuda"}, kernel_names), name_of_case);
INSTANTIATE_TEST_SUITE_P(On, FlatSweep, each_of({"cpu", "cuda"}, kernel_names), name_of_case);

/// High orders take long to build, so a machine without a GPU tries only a few kernels.
class KernelSweep : public EachKernel {};

TEST_P(KernelSweep, ReachesSixDigits) {
  Solver<double> solver(device(), physics.kernel, {.tolerance = 1e-6, .leaf_size = 40});
  for (const Shape shape : {Shape::cube, Shape::lattice, Shape::sphere}) {
    SCOPED_TRACE(name_of(shape));
    solver.set_points(make_points(shape, 2000));
    expect_potentials(solver, physics);
  }
  // One order more would cost these kernels much of their speed.
  const std::map<std::string, int> orders = {{"laplace", 8}, {"yukawa", 8}, {"stokeslet", 9}};
  if (const auto known = orders.find(std::get<1>(GetParam())); known != orders.end()) {
    EXPECT_EQ(solver.fmm.levels().front().order, known->second);
  }
}

TEST_P(KernelSweep, HoldsDipolesAndGradientsToTheToleranceOnRequest) {
  Solver<double> solver(device(), physics.kernel,
                        {.tolerance = 1e-3, .derivatives = true, .leaf_size = 16});
  solver.set_points(cube, others);
  expect_oracle(solver, physics, growth_with_derivatives);
}

INSTANTIATE_TEST_SUITE_P(Few, KernelSweep, each_of({"cpu"}, {"yukawa", "polyharmonic1"}),
                         name_of_case);
INSTANTIATE_TEST_SUITE_P(All, KernelSweep, each_of({"cuda"}, kernel_names), name_of_case);

class Components : public DeviceTest {
 protected:
  const Points cube = make_points(Shape::cube, 600);
  const Points others = make_points(Shape::cube, 500, 5);
  /// For tests that compare one plan with itself.
  const FmmOptions coarse = {.tolerance = 1e-2, .reduced_precision = false, .leaf_size = 8};
};

TEST_P(Components, OfAStokesletHaveTheDocumentedSignAndScale) {
  Solver<double> solver(device(), Kernel::stokeslet(), {.tolerance = 1e-2});
  solver.set_points({{0, 0, 0}}, Points{{3, 4, 0}});
  expect_close(solver.apply({1, 0, 0}), {{0.272, 0.096, 0}, {}}, 1e-14);
}

TEST_P(Components, MeetTheOracleInFloat) {
  for (const char* name : {"damped_helmholtz", "stokeslet", "polyharmonic3"}) {
    SCOPED_TRACE(name);
    const Physics physics = physics_named(name);
    Solver<float> solver(device(), physics.kernel, {.tolerance = 1e-3, .leaf_size = 8});
    solver.float_points = physics.sources != 3;
    solver.set_points(cube, others);
    expect_oracle(solver, physics, usual_growth);
  }
}

/// Expects each right-hand side of `count` to give what it gives alone.
void expect_as_if_alone(Solver<double>& solver, int components, int count, bool with_dipoles,
                        bool transposed) {
  SCOPED_TRACE(std::to_string(count) + " right-hand sides");
  const std::size_t points =
      (transposed ? solver.problem.receivers() : solver.problem.sources).size();
  Strengths all(count * points, components);
  if (!with_dipoles) all.dipoles.clear();
  Fields expected;
  for (int rhs = 0; rhs < count; ++rhs) {
    const Fields alone =
        solver.product(part(all.charges, rhs, all.charges.size() / count),
                       part(all.dipoles, rhs, all.dipoles.size() / count), transposed);
    for (const auto field : {&Fields::potential, &Fields::gradient, &Fields::hessian}) {
      (expected.*field)
          .insert((expected.*field).end(), (alone.*field).begin(), (alone.*field).end());
    }
  }
  expect_close(solver.product(all.charges, all.dipoles, transposed), expected, 1e-13);
}

TEST_P(Components, OfManyRightHandSidesStayApart) {
  for (const char* name : {"laplace", "helmholtz", "sheared_biot_savart"}) {
    SCOPED_TRACE(name);
    const Physics physics = physics_named(name);
    Solver<double> solver(device(), physics.kernel, coarse);
    solver.set_points(cube, others);
    for (const int count : {1, 2, 5, 16, 17}) {
      expect_as_if_alone(solver, physics.sources, count, false, false);
    }
    solver.problem.gradient = solver.problem.hessian = true;
    expect_as_if_alone(solver, physics.targets, 3, true, true);
  }
}

TEST_P(Components, OfSixteenRightHandSidesMeetTheDirectSum) {
  for (const bool exclude_self : {false, true}) {
    Solver<float> solver(device(), Kernel::matern(1.5, 0.3),
                         {.tolerance = 1e-3, .exclude_self = exclude_self, .leaf_size = 16});
    solver.set_points(joined(cube, part(cube, 0, 50)));
    solver.expect_accurate(signed_charges(16 * solver.problem.sources.size()));
    EXPECT_GT(solver.m2l_pairs(), 0);
  }
}

TEST_P(Components, AreAdjointWithNineInAndThreeOut) {
  FmmOptions options = coarse;
  options.order = 3;
  Solver<double> solver(device(), Kernel::stresslet(), options);
  solver.set_points(cube, others);
  const Values x = signed_charges(2 * 9 * cube.size());
  const Values y = signed_charges(2 * 3 * others.size(), 7);
  const auto dot = [](const Values& a, const Values& b) {
    return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
  };
  EXPECT_NEAR(dot(solver.apply(x).potential, y) / dot(solver.apply_transposed(y).potential, x), 1,
              1e-11);
  EXPECT_THAT([&] { solver.apply(signed_charges(12 * cube.size())); },
              fails_with(ErrorCode::invalid_argument, "charges"));
}

TEST_P(Components, AddUpAndAreEstimatedAlikeFromHostArrays) {
  for (const char* name : {"helmholtz", "sheared_biot_savart"}) {
    SCOPED_TRACE(name);
    const Physics physics = physics_named(name);
    const auto [charges, dipoles] = Strengths(2 * cube.size(), physics.sources);
    FmmOptions options = coarse;
    options.host_arrays = true;
    Solver<double> solver(device(), physics.kernel, options);
    solver.device = Device::cpu();
    solver.problem.gradient = solver.problem.hessian = true;
    solver.set_points(cube, others);

    const Fields both = solver.product(charges, dipoles, false, {.check = false});
    Fields sum = solver.product(charges, {}, false, {.check = false});
    const Fields rest = solver.product({}, dipoles, false, {.check = false});
    for (const auto field : {&Fields::potential, &Fields::gradient, &Fields::hessian}) {
      std::ranges::transform(sum.*field, rest.*field, (sum.*field).begin(), std::plus{});
    }
    expect_close(both, sum, 1e-13);

    const Fields exact =
        sum_directly<double>(device(), physics.kernel, solver.problem, charges, dipoles);
    expect_within(both, exact, coarse.tolerance, unchecked_growth, 1);
    const ErrorEstimate estimate = solver.estimate_error(charges, both, INT64_MAX, dipoles);
    EXPECT_NEAR(estimate.potential / relative_error(both.potential, exact.potential), 1, 1e-6);
    EXPECT_NEAR(estimate.gradient / relative_error(both.gradient, exact.gradient), 1, 1e-6);
    EXPECT_NEAR(estimate.hessian / relative_error(both.hessian, exact.hessian), 1, 1e-6);
  }
}

TEST_P(Components, AllocateNothingAfterTheFirstCallWithDipoles) {
  const auto allocator = std::make_shared<CountingAllocator>(device());
  Solver<double> solver(device(allocator), Kernel::helmholtz(6), coarse);
  solver.set_points(cube, others);
  const auto [charges, dipoles] = Strengths(cube.size(), 2);
  std::int64_t calls = allocator->calls;
  const Fields first = solver.apply(charges);
  EXPECT_EQ(allocator->calls, calls);
  solver.problem.gradient = solver.problem.hessian = true;
  solver.product(charges, dipoles);
  calls = allocator->calls;
  solver.product(charges, dipoles);
  solver.problem.gradient = solver.problem.hessian = false;
  EXPECT_TRUE(solver.apply(charges) == first);
  EXPECT_EQ(allocator->calls, calls);
}

// There is no near field here to hide a far field's derivatives behind.
TEST_P(Components, PassThroughTheStages) {
  const Cell from{3, 0, 0, 0};
  const Cell to{3, 3, 3, 2};
  const auto family = [](const Cell& parent) {
    Cells cells = block({4, 2 * parent.x, 2 * parent.y, 2 * parent.z}, 2);
    cells.push_back(parent);
    return cells;
  };
  const auto fill = [](Stages<double>& stages, const Cells& cells, const Points& unit) {
    Points points;
    std::vector<int> homes;
    for (const auto& [x, y, z] : unit) {
      const Cell& home = cells[homes.emplace_back(points.size() % cells.size())];
      const double width = std::ldexp(1, -static_cast<int>(home.level));
      points.push_back({(home.x + x) * width, (home.y + y) * width, (home.z + z) * width});
    }
    stages.set_points(points, homes);
    return points;
  };
  for (const char* name : {"helmholtz", "stresslet"}) {
    SCOPED_TRACE(name);
    const Physics physics = physics_named(name);
    const Operators operators(physics.kernel, 1, {.order = 4, .tolerance = 1e-4});
    Stages<double> up(device(), operators, {}, family(from));
    Stages<double> down(device(), operators, {}, family(to));
    const Points sources = fill(up, family(from), part(cube, 0, 40));
    const Points targets = fill(down, family(to), part(others, 0, 30));
    M2L<double> m2l(device(), operators, Interactions::from_cells(family(from), family(to)));

    const auto [charges, dipoles] = Strengths(sources.size(), physics.sources);
    const ExactFields exact = sum_exactly(physics, sources, targets, charges, dipoles);
    // The first right-hand side has the charges, and the second the dipoles.
    Values two_charges = charges;
    two_charges.resize(2 * charges.size());
    Values two_dipoles(dipoles.size());
    two_dipoles.insert(two_dipoles.end(), dipoles.begin(), dipoles.end());
    Arrays<double> arrays(device(), two_charges, two_dipoles,
                          blank_fields(physics.kernel, {sources, targets, true, false, true},
                                       two_charges, two_dipoles));
    auto multipoles = copy_to(device(), Values(2 * 9 * operators.multipole_size(), NAN));
    auto locals = copy_to(device(), Values(2 * 9 * operators.local_size()));
    up.p2m(arrays.inputs(), multipoles);
    up.m2m(multipoles);
    m2l.apply(multipoles, locals);
    down.l2l(locals);
    down.l2p(locals, arrays.outputs());

    Fields fields = arrays.fields();
    // Order 4 gives three digits across this gap.
    expect_within(fields, exact.of_charges, 1e-3, unchecked_growth);
    for (Values* field : {&fields.potential, &fields.gradient, &fields.hessian}) {
      *field = part(*field, 1, field->size() / 2);
    }
    expect_within(fields, exact.of_dipoles, 1e-3, unchecked_growth, 1);
  }
}

FARFOLD_ON_EACH_DEVICE(Components);

}  // namespace
}  // namespace farfold::test

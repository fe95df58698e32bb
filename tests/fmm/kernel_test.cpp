// Kernels of every kind, and `direct_sum`, against plain loops over closed forms.

#include <gtest/gtest.h>

#include <cmath>
#include <memory>
#include <numbers>
#include <stdexcept>

#include "farfold/formula.hpp"
#include "farfold/p2p/direct.hpp"
#include "farfold/p2p/vectors.hpp"
#include "fmm/functors.hpp"
#include "fmm/harness.hpp"
#include "physics/evaluate.hpp"
#include "support/devices.hpp"
#include "support/errors.hpp"
#include "support/kernels.hpp"

namespace farfold::test {
namespace {

// Some hundred terms of either sign, each right to a few roundings.
constexpr double double_rounding = 1e-13;
constexpr double float_rounding = 1e-5;

/// A function of r^2, and its derivative.
using Curve = std::array<double, 2>;

template <class Function>
ClosedForm radial(Function function) {
  return [function](const Point& r) -> std::array<double, 4> {
    const double s = r[0] * r[0] + r[1] * r[1] + r[2] * r[2];
    const auto [value, slope] = function(s);
    if (s == 0) return {std::isfinite(value) ? value : 0, 0, 0, 0};
    return {value, 2 * slope * r[0], 2 * slope * r[1], 2 * slope * r[2]};
  };
}

Curve curve_of(Radial::Form form, double s) {
  const double bell = 2 * std::numbers::inv_sqrtpi * std::exp(-s * s);
  const double top = 2 + s - s * s;
  const double bottom = 3 + s * s;
  const double root = std::sqrt(s);
  const double past = std::max(0.0, s - 0.3);
  const std::array<Curve, Radial::form_count> curves = {{
      {top / bottom + (s + 1) / 4 + 1 / (s + 0.5),
       (1 - 2 * s) / bottom - 2 * s * top / (bottom * bottom) + 0.25 - std::pow(s + 0.5, -2)},
      {s + 1 - 3 / (s + 2), 1 + 3 * std::pow(s + 2, -2)},
      {root, 0.5 / root},
      {1 / root, -0.5 / (s * root)},
      {std::exp(-s), -std::exp(-s)},
      {std::log(s), 1 / s},
      {std::sin(s), std::cos(s)},
      {std::cos(s), -std::sin(s)},
      {std::erf(s), bell},
      {std::erfc(s), -bell},
      {std::abs(s - 0.3), std::copysign(1, s - 0.3)},
      s < 0.3 ? Curve{s, 1} : Curve{0.3, 0},
      s * s > 1 - s ? Curve{s * s, 2 * s} : Curve{1 - s, -1},
      {std::pow(s, -0.75), -0.75 * std::pow(s, -1.75)},
      {std::pow(past, 1.5), 1.5 * std::sqrt(past)},
      {s * std::log(root), std::log(root) + 0.5},
      {1 - root / 10, -0.05 / root},
  }};
  return curves[form];
}

ClosedForm lopsided(double softening) {
  return [softening](const Point& r) -> std::array<double, 4> {
    const double s = r[0] * r[0] + r[1] * r[1] + r[2] * r[2] + softening;
    if (s == 0) return {};
    const double cube = std::pow(s, -1.5);
    const double value = (r[0] + 2 * r[1]) * cube;
    const double pull = -3 * value / s;
    return {value, cube + pull * r[0], 2 * cube + pull * r[1], pull * r[2]};
  };
}

struct Example {
  std::string name;
  Kernel kernel;
  ClosedForm closed_form;
};

std::vector<Example> built_in_examples() {
  const auto screened = [](double kappa) {
    return radial([kappa](double s) {
      const double value = std::exp(-kappa * std::sqrt(s)) / std::sqrt(s);
      return Curve{value, -0.5 * value * (kappa / std::sqrt(s) + 1 / s)};
    });
  };
  const auto bell = [](double s) { return Curve{std::exp(-50 * s), -50 * std::exp(-50 * s)}; };
  const auto softened = [](double s) {
    return Curve{std::pow(s + 0.04, -0.5), -0.5 * std::pow(s + 0.04, -1.5)};
  };
  return {{"laplace", Kernel::laplace(), screened(0)},
          {"yukawa", Kernel::yukawa(2), screened(2)},
          {"steep yukawa", Kernel::yukawa(60), screened(60)},
          {"gaussian", Kernel::gaussian(0.1), radial(bell)},
          {"plummer", Kernel::plummer(0.2), radial(softened)}};
}

std::vector<Example> examples_for(const Device& device) {
  std::vector<Example> examples = built_in_examples();
  for (int index = 0; index < Radial::form_count; ++index) {
    const auto form = static_cast<Radial::Form>(index);
    examples.push_back({"form " + std::to_string(index), kernel_for(device, Radial{form}),
                        radial([form](double s) { return curve_of(form, s); })});
  }
  for (const double softening : {0.0, 0.1}) {
    examples.push_back({"lopsided", kernel_for(device, Lopsided{softening}), lopsided(softening)});
  }
  return examples;
}

Kernel on_vectors_of(int bytes, const Kernel& kernel) {
  detail::KernelShape shape = detail::KernelAccess::shape(kernel);
  if (!shape.code) return kernel;  // it runs from its formula, whose tests try each width
  const auto on_cpu = [bytes, run = shape.code->on_cpu](const auto& job, const auto& group,
                                                        auto limits,
                                                        int) { run(job, group, limits, bytes); };
  shape.code = std::make_shared<const detail::Direct>(detail::Direct{on_cpu, {}});
  return detail::KernelAccess::with_shape(kernel, shape);
}

/// So few points are all near, so this runs each precision of the inner loop, and nothing else.
void expect_closed_form(const Device& device, const Kernel& kernel, const ClosedForm& closed_form) {
  const Points points = joined(make_points(Shape::cube, 137), Points(2, {0.5, 0.25, 0.75}));
  const Values charges = signed_charges(points.size());
  Fields exact = plain_sum(closed_form, points, points, charges);
  Solver<float> solver(device, kernel, {.tolerance = 0.1, .order = 2});
  for (const bool gradient : {true, false}) {
    if (!gradient) exact.gradient.clear();
    expect_close(sum_directly<double>(device, kernel, {points, {}, gradient}, charges), exact,
                 double_rounding);
    solver.problem.gradient = gradient;
    for (const bool float_points : {true, false}) {
      solver.float_points = float_points;
      solver.set_points(points);
      expect_close(solver.apply(charges), exact, float_rounding);
    }
  }
}

class Kernels : public DeviceTest {};

TEST_P(Kernels, MatchTheirClosedFormsAndDerivatives) {
  for (const auto& [name, kernel, closed_form] : examples_for(device())) {
    SCOPED_TRACE(name);
    const double value = closed_form({0.3, -0.4, 0.6})[0];
    EXPECT_NEAR(kernel(0.3, -0.4, 0.6), value, double_rounding * std::abs(value));
    expect_closed_form(device(), kernel, closed_form);
  }
}

class VectorBytes : public testing::TestWithParam<int> {};

TEST_P(VectorBytes, GiveTheClosedForms) {
  if (GetParam() > detail::widest_vectors()) GTEST_SKIP() << "this CPU's vectors are shorter";
  for (const auto& [name, kernel, closed_form] : examples_for(Device::cpu())) {
    SCOPED_TRACE(name);
    expect_closed_form(Device::cpu(), on_vectors_of(GetParam(), kernel), closed_form);
  }
}

INSTANTIATE_TEST_SUITE_P(Of, VectorBytes, testing::Values(16, 32, 64),
                         testing::PrintToStringParamName());

TEST_P(Kernels, OfAUserGiveFarGradients) {
  for (const Kernel& kernel :
       {kernel_for(device(), Radial{Radial::power}, {.homogeneity = -1.5}),
        kernel_for(device(), Radial{Radial::logarithm}), kernel_for(device(), Lopsided{0.01})}) {
    Solver<double> solver(device(), kernel,
                          {.tolerance = 1e-3, .derivatives = true, .leaf_size = 40});
    solver.set_points(make_points(Shape::cube, 2000), make_points(Shape::sphere, 500));
    solver.expect_accurate_far_field();
  }
}

TEST_P(Kernels, AddWhatTheirTraitsSayAtDistanceZero) {
  const Points points = {{1, 1, 1}, {1, 1, 1}, {1, 1, 3}};
  const Kernel kernel = kernel_for(device(), Radial{Radial::inverse_root}, {.at_zero = 10});
  const auto sum = [&](bool exclude_self) {
    return sum_directly<double>(device(), kernel, {points, {}, false, exclude_self}, {1, 2, 4});
  };
  expect_close(sum(false), {{32, 32, 41.5}, {}}, double_rounding);
  expect_close(sum(true), {{22, 12, 1.5}, {}}, double_rounding);
}

TEST_P(Kernels, SumDirectlyAtAnyCounts) {
  const auto [name, kernel, closed_form] = built_in_examples().back();
  for (const auto& [sources, targets] :
       {std::pair{1, 1}, {2, 300}, {33, 41}, {129, 128}, {1025, 7}, {40'000, 3}}) {
    SCOPED_TRACE(std::to_string(sources) + " sources");
    const Problem problem{make_points(Shape::cube, sources),
                          moved(make_points(Shape::sphere, targets), 2, {0, 0, -1}), true};
    const Values charges = signed_charges(2 * problem.sources.size());
    const Fields exact = plain_sum(closed_form, problem.sources, problem.receivers(), charges);
    expect_close(sum_directly<double>(device(), kernel, problem, charges), exact, double_rounding);
    // Floats are summed in double and rounded once.
    expect_close(sum_directly<float>(device(), kernel, problem, charges), exact, 6e-8);
  }
  EXPECT_EQ(sum_directly<double>(device(), kernel, {{}, Points(2), true}, {}),
            (Fields{Values(2), Values(6)}));
  EXPECT_EQ(sum_directly<double>(device(), kernel, {Points(2), Points{}}, {1, 1}), Fields{});
}

TEST_P(Kernels, SumDirectlyWithoutTheOwnTerm) {
  const auto [name, kernel, closed_form] = built_in_examples().back();
  const Points points = joined(make_points(Shape::cube, 1100), make_points(Shape::cube, 1100));
  const Values charges = signed_charges(points.size());
  Fields exact = plain_sum(closed_form, points, points, charges);
  for (std::size_t i = 0; i < points.size(); ++i) exact.potential[i] -= 5 * charges[i];
  expect_close(sum_directly<double>(device(), kernel, {points, {}, true, true}, charges), exact,
               double_rounding);
}

FARFOLD_ON_EACH_DEVICE(Kernels);

TEST(PlainCallable, GivesPotentialsButNoGradient) {
  const Kernel kernel = skewed_kernel();
  const Points points = make_points(Shape::cube, 1200);
  const Values charges = signed_charges(points.size());
  const auto closed_form = [&](const Point& r) {
    return std::array<double, 4>{r == Point{} ? 0 : kernel(r[0], r[1], r[2])};
  };
  const Values exact = plain_sum(closed_form, points, points, charges).potential;
  Solver<float> solver(Device::cpu(), kernel, {.tolerance = 1e-3, .leaf_size = 30});
  solver.set_points(points);
  EXPECT_LT(relative_error(solver.exact(charges).potential, exact), double_rounding);
  solver.expect_accurate_far_field();

  solver.problem.gradient = true;
  EXPECT_THAT([&] { solver.apply(charges); }, fails_with(ErrorCode::unsupported, "make_kernel"));
  EXPECT_THAT([&] { return solver.exact(charges); }, fails_with(ErrorCode::unsupported, "skewed"));
}

TEST(TracedKernel, ThatFailsOnlyAtShortDistancesIsRefused) {
  const Kernel hollow = trace_radial_kernel([](const Formula& r) { return log(r - 0.01); });
  Solver<double> solver(Device::cpu(), hollow, {});
  EXPECT_THAT([&] { solver.set_points({{0, 0, 0}, {0.001, 0, 0}, {1, 0, 0}}); },
              fails_with(ErrorCode::not_finite, "at r ="));
}

TEST(TracedKernel, ThatFailsAcrossOneLeafIsRefused) {
  const Kernel dome = trace_radial_kernel([](const Formula& r) { return sqrt(0.5 - r); });
  Solver<double> solver(Device::cpu(), dome, {});
  const auto set_points = [&] { solver.set_points({{0, 0, 0}}, Points{{1, 0, 0}}); };
  EXPECT_THAT(set_points, fails_with(ErrorCode::not_finite, "at r ="));
}

TEST(PlainCallable, ReportsItsFaultsInTheNearField) {
  const Kernel faulty([](double x, double, double) {
    if (x > 5) throw std::domain_error("off the table");
    return x > 2 ? NAN : 1.0;
  });
  Solver<double> solver(Device::cpu(), faulty, {});
  solver.set_points({{0, 0, 0}, {3, 0, 0}});
  EXPECT_THAT([&] { solver.apply({1, 1}); }, fails_with(ErrorCode::not_finite, "(3, 0, 0)"));
  solver.set_points({{0, 0, 0}, {6, 0, 0}});
  EXPECT_THAT([&] { solver.apply({1, 1}); }, fails_with(ErrorCode::invalid_argument, "the table"));
  solver.set_points({{0, 0, 0}, {1, 0, 0}});
  EXPECT_EQ(solver.apply({1, 2}).potential, Values(2, 3));
}

TEST(PlainCallable, IsRefusedOn_cuda) {
  FARFOLD_NEED_GPU();
  EXPECT_THAT([&] { Fmm<double>(Device::cuda(), skewed_kernel()); },
              fails_with(ErrorCode::unsupported, "plain callable"));
}

TEST(KernelsByTheHostCompiler, RunOn_cuda) {
  FARFOLD_NEED_GPU();
  expect_closed_form(Device::cuda(), by_host_compiler(Lopsided{0.1}), lopsided(0.1));
}

#if FARFOLD_WITH_CUDA
TEST(KernelsByNvcc, RunOnTheCpuToo) {
  expect_closed_form(Device::cpu(), by_nvcc(Lopsided{0}), lopsided(0));
  expect_closed_form(Device::cpu(), by_nvcc(Radial{Radial::exponential}),
                     radial([](double s) { return curve_of(Radial::exponential, s); }));
}
#endif

}  // namespace
}  // namespace farfold::test

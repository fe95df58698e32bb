// What a pair at distance zero adds.

#include <gtest/gtest.h>

#include <cmath>
#include <numbers>

#include "farfold/formula.hpp"
#include "formula/jobs.hpp"
#include "support/devices.hpp"
#include "support/norms.hpp"

namespace farfold::test {
namespace {

constexpr double rounding = 1e-13;
constexpr DirectShape everything{.derivatives = 2, .dipoles = true};
const std::vector<Point> one_point = {{0.5, 2, -1}};

/// A radial kernel whose value tends to `value`, and whose Hessian to `curvature` times I.
struct Radial {
  Kernel kernel;
  double value, curvature;
};

std::vector<Radial> radial_kernels() {
  const double peak = 2 * std::numbers::inv_sqrtpi;
  using R = const Formula&;
  return {{Kernel::gaussian(0.5), 1, -4},
          {Kernel::plummer(0.5), 2, -8},
          {Kernel::multiquadric(0.5), 0.5, 2},
          {Kernel::matern(0.5, 2), 1, 0},
          {Kernel::matern(1.5, 2), 1, -3.0 / 4},
          {Kernel::matern(2.5, 2), 1, -5.0 / 12},
          {Kernel::polyharmonic(1), 0, 0},
          {Kernel::polyharmonic(2), 0, 0},
          {Kernel::polyharmonic(3), 0, 0},
          {Kernel::yukawa(3), 0, 0},
          {trace_radial_kernel([](R r) { return erf(r) / r; }), peak, -2 * peak / 3},
          {trace_radial_kernel([](R r) { return sin(1e6 * r) / r; }), 1e6, -1e18 / 3},
          {trace_radial_kernel([](R r) { return (1 - cos(r)) / (r * r); }), 0.5, -1.0 / 12},
          {trace_radial_kernel([](R r) { return (1 + 3 * r) * exp(-3 * r); }), 1, -9},
          {trace_radial_kernel([](R r) { return pow(max(0, 1 - r), 4) * (4 * r + 1); }), 1, -20},
          {trace_radial_kernel([](R r) { return r * r + pow(r, 4) * log(r) - exp(-1 / r); }), 0, 2},
          {trace_radial_kernel([](R r) { return r * r + 1 / r; }), 0, 0},
          {trace_radial_kernel([](R r) { return r * r + log(r); }), 0, 0},
          {trace_radial_kernel([](R r) { return exp(-r * r); }, {.at_zero = 7}), 7, -2}};
}

class AtZero : public DeviceTest {};

TEST_P(AtZero, RadialKernelsAddTheirLimits) {
  int index = 0;
  for (const auto& [kernel, value, c] : radial_kernels()) {
    const Job job{kernel, everything, one_point, one_point, {2, 3, 5, 7}};
    const Values exact = {2 * value, -3 * c, -5 * c, -7 * c, 2 * c, 2 * c, 2 * c, 0, 0, 0};
    EXPECT_LT(relative_error(job.run(device()), exact), rounding) << "kernel " << index++;
  }
}

TEST_P(AtZero, SmoothKernelsAddTheirDerivatives) {
  const auto tilted = [](const Formula& x, const Formula& y, const Formula& z) {
    return exp(x - 2 * y * z) * (3 + y);
  };
  const std::array<Point, 3> skew = {{{1, 0.5, 0}, {0, 2, 0}, {0.25, 0, 1}}};
  for (const Kernel& kernel :
       {Kernel::biot_savart(2), trace_kernel(tilted), Kernel::gaussian(2).with_anisotropy(skew)}) {
    for (const DirectShape& shape : {everything, {1, true, 2, true}}) {
      const Job job{kernel, shape, {Point{}}, {Point{}}};
      const Job beside{kernel, shape, {Point{}}, {{1e-12, 0, 0}}};
      // Third differences at this step are right to about 1e-8.
      EXPECT_LT(relative_error(job.run(device()), beside.by_differences(4e-3)), 1e-6)
          << describe(kernel, shape);
    }
  }
}

TEST_P(AtZero, SingularKernelsAddNothing) {
  for (const Kernel& kernel :
       {Kernel::helmholtz(2), Kernel::stokeslet(), Kernel::stresslet(), Kernel::biot_savart(0)}) {
    const Values fields = Job{kernel, everything, one_point, one_point}.run(device());
    EXPECT_EQ(fields, Values(fields.size())) << kernel.traits().name;
  }
}

TEST_P(AtZero, OnlyTheOwnSourceIsExcluded) {
  const std::vector<Point> twins(3, one_point[0]);
  for (const Precision precision : precisions) {
    Job job{Kernel::plummer(0.5), {}, twins, twins, {1, 2, 4}, {}, true};
    EXPECT_EQ(job.run(device(), precision), (Values{12, 10, 6}));
    job.shape.nrhs = 2;
    job.charges = {1, 10, 2, 20, 4, 40};
    EXPECT_EQ(job.run(device(), precision), (Values{12, 120, 10, 100, 6, 60}));
    job.exclude_self = false;
    EXPECT_EQ(job.run(device(), precision), (Values{14, 140, 14, 140, 14, 140}));
  }
}

TEST_P(AtZero, MaternKernelsKeepTheirDigitsCloseBy) {
  Job job{Kernel::matern(2.5, 1), everything, {Point{}}, {Point{}}};
  const Values limits = job.run(device());
  job.targets = {{1e-9, -2e-9, 1e-9}};
  // The third derivatives grow as 25 r.
  EXPECT_LT(relative_error(job.run(device(), Precision::single), limits), 1e-6);
}

FARFOLD_ON_EACH_DEVICE(AtZero);

}  // namespace
}  // namespace farfold::test

// The built-in kernels' values, traits and parameters.

#include <gtest/gtest.h>

#include <cmath>
#include <complex>

#include "formula/jobs.hpp"
#include "physics/evaluate.hpp"
#include "physics/traits.hpp"
#include "support/errors.hpp"
#include "support/norms.hpp"

namespace farfold::test {
namespace {

using detail::KernelAccess;
using Matrix = std::array<Point, 3>;

constexpr double rounding = 1e-14;

TEST(BuiltInKernels, HaveTheirFormulasValues) {
  const double a = std::sqrt(3.0) * 2.5;
  const double b = std::sqrt(5.0) * 2.5;
  const std::complex wave = std::exp(std::complex(-0.5, 10.0)) / 5.0;
  const double swirl = 1.0 / 2197;
  const std::pair<Kernel, Values> cases[] = {
      {Kernel::laplace(), {0.2}},
      {Kernel::yukawa(2), {std::exp(-10) / 5}},
      {Kernel::gaussian(5), {std::exp(-0.5)}},
      {Kernel::plummer(12), {1.0 / 13}},
      {Kernel::helmholtz({2, 0.1}), {wave.real(), wave.imag()}},
      {Kernel::stokeslet(), {0.272, 0.096, 0, 0.096, 0.328, 0, 0, 0, 0.2}},
      {Kernel::stresslet(), {-0.05184, -0.06912, 0, -0.06912, -0.09216, 0, 0, 0, 0,
                             -0.06912, -0.09216, 0, -0.09216, -0.12288, 0, 0, 0, 0,
                             0,        0,        0, 0,        0,        0, 0, 0, 0}},
      {Kernel::biot_savart(12), {0, 0, -4 * swirl, 0, 0, 3 * swirl, 4 * swirl, -3 * swirl, 0}},
      {Kernel::matern(0.5, 2), {std::exp(-2.5)}},
      {Kernel::matern(1.5, 2), {(1 + a) * std::exp(-a)}},
      {Kernel::matern(2.5, 2), {(1 + b + b * b / 3) * std::exp(-b)}},
      {Kernel::multiquadric(12), {13}},
      {Kernel::polyharmonic(1), {5}},
      {Kernel::polyharmonic(2), {25 * std::log(5)}},
      {Kernel::polyharmonic(3), {125}}};
  for (const auto& [kernel, exact] : cases) {
    EXPECT_LT(relative_error(kernel.values(3, 4, 0), exact), rounding) << kernel.traits().name;
  }
}

TEST(BuiltInKernels, HoldOverTheRangeOfADouble) {
  const Values x = {3e-200, 3e200, 3, 3e-200, 3, 3, 3, 3, 3e200};
  const Values y = {4e-200, 4e200, 4, 4e-200, 4, 4, 4, 4, 4e200};
  const Values z(x.size());
  Values inverse(x.size());
  Values covariance(x.size());
  KernelAccess::evaluate(Kernel::laplace(), x.data(), y.data(), z.data(), 9, inverse.data());
  KernelAccess::evaluate(Kernel::matern(2.5, 1e-3), x.data(), y.data(), z.data(), 9,
                         covariance.data());
  for (std::size_t i = 0; i < x.size(); ++i) {
    EXPECT_NEAR(inverse[i] * x[i], 0.6, rounding);
    EXPECT_EQ(covariance[i], x[i] < 1 ? 1 : 0);
  }
  EXPECT_EQ(Kernel::polyharmonic(2)(0, 0, 0), 0);
}

TEST(BuiltInKernels, TakeASofteningWhoseSquareUnderflows) {
  for (const auto make : {Kernel::biot_savart, Kernel::multiquadric, Kernel::plummer}) {
    Job job{make(1e-160), {1}, {Point{}}, {{0x1p-30, 0x1p-31, 0}}};
    const Values found = job.run(Device::cpu(), Precision::single);
    job.kernel = make(0);
    EXPECT_LT(relative_error(found, job.run(Device::cpu())), 1e-5);
    EXPECT_LT(relative_error(make(1e-160).values(1e-150, 0, 0), make(0).values(1e-150, 0, 0)),
              rounding);
  }
}

TEST(AllKernels, GiveTheSameValuesInBlocksAndHaveTrueTraits) {
  constexpr int count = 1003;
  Values r[3];
  for (const Point& point : scattered(count, -0.375, 1)) {
    for (int axis = 0; axis < 3; ++axis) r[axis].push_back(5 * point[axis]);
  }
  for (const Kernel& kernel : all_kernels()) {
    const int entries = KernelAccess::shape(kernel).entries();
    Values block(entries * count);
    Values singly(block.size());
    KernelAccess::evaluate(kernel, r[0].data(), r[1].data(), r[2].data(), count, block.data());
    for (int i = 0; i < count; ++i) {
      Values one(entries);
      KernelAccess::evaluate(kernel, &r[0][i], &r[1][i], &r[2][i], 1, one.data());
      for (int e = 0; e < entries; ++e) singly[e * count + i] = one[e];
    }
    EXPECT_LT(relative_error(block, singly), rounding) << kernel.traits().name;
    EXPECT_NO_THROW(detail::check_traits(kernel, 0.5, 1e-9)) << kernel.traits().name;
  }
}

TEST(BuiltInKernels, KnowWhenTheyAreHomogeneous) {
  const std::pair<Kernel, std::optional<double>> cases[] = {
      {Kernel::helmholtz(0), -1},    {Kernel::helmholtz(1), {}},    {Kernel::stokeslet(), -1},
      {Kernel::stresslet(), -2},     {Kernel::biot_savart(0), -2},  {Kernel::biot_savart(1), {}},
      {Kernel::multiquadric(0), 1},  {Kernel::multiquadric(1), {}}, {Kernel::polyharmonic(1), 1},
      {Kernel::polyharmonic(2), {}}, {Kernel::polyharmonic(3), 3}};
  for (const auto& [kernel, degree] : cases) {
    EXPECT_EQ(kernel.traits().homogeneity, degree) << kernel.traits().name;
  }
}

TEST(BuiltInKernels, RefuseBadParameters) {
  const auto refused = [](const char* part) {
    return fails_with(ErrorCode::invalid_argument, part);
  };
  EXPECT_THAT([] { Kernel::helmholtz({1, -0.5}); }, refused("imaginary part of k is -0.5"));
  EXPECT_THAT([] { Kernel::helmholtz(INFINITY); }, refused("k is (inf"));
  EXPECT_THAT([] { Kernel::biot_savart(-1); }, refused("sigma is -1"));
  EXPECT_THAT([] { Kernel::matern(2, 1); }, refused("nu is 2"));
  EXPECT_THAT([] { Kernel::matern(1.5, 0); }, refused("length is 0"));
  EXPECT_THAT([] { Kernel::multiquadric(NAN); }, refused("c is nan"));
  EXPECT_THAT([] { Kernel::polyharmonic(4); }, refused("k is 4"));
  const auto with = [](const Matrix& matrix) {
    return [=] { return Kernel::laplace().with_anisotropy(matrix); };
  };
  EXPECT_THAT(with({{{1, 2, 3}, {2, 4, 6}, {0, 0, 1}}}), refused("invertible"));
  EXPECT_THAT(with({{{1, 0, 0}, {0, 1, NAN}, {0, 0, 1}}}), refused("nan at (1, 2)"));
}

TEST(Anisotropy, MapsThePointAndKeepsTheTraitsThatHold) {
  const Kernel stretched = Kernel::laplace().with_anisotropy({{{3, 0, 0}, {0, 2, 0}, {0, 0, 1}}});
  EXPECT_DOUBLE_EQ(stretched(1, 2, 0), 0.2);
  EXPECT_EQ(stretched.traits().parity, Kernel::laplace().traits().parity);
  EXPECT_EQ(KernelAccess::shape(stretched).family, detail::Family::other);

  const Kernel sheared = stretched.with_anisotropy({{{1, 1, 0}, {0, 1, 0}, {0, 0, 1}}});
  EXPECT_DOUBLE_EQ(sheared(-1, 2, 0), 0.2);
  EXPECT_EQ(sheared.traits().parity, (std::array{Parity::none, Parity::none, Parity::even}));
  EXPECT_EQ(sheared.traits().homogeneity, -1);
  EXPECT_EQ(KernelAccess::shape(KernelAccess::anisotropy(sheared).value().base).family,
            detail::Family::laplace);
}

}  // namespace
}  // namespace farfold::test

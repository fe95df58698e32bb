// Users' formulas that are matrices, or complex.

#include <gtest/gtest.h>

#include <cmath>
#include <complex>

#include "farfold/formula.hpp"
#include "formula/jobs.hpp"
#include "formula/symbolic.hpp"
#include "physics/evaluate.hpp"
#include "physics/traits.hpp"
#include "support/devices.hpp"
#include "support/errors.hpp"
#include "support/norms.hpp"

namespace farfold::test {
namespace {

using F = const Formula&;
using Complex = std::complex<double>;
using Rows = std::vector<std::vector<Formula>>;
using detail::KernelAccess;
using enum Parity;

constexpr Complex i(0, 1);

Rows oseen(F x, F y, F z) {
  const Formula r = sqrt(x * x + y * y + z * z);
  const Formula n[] = {x / r, y / r, z / r};
  Rows rows(3);
  for (int e = 0; e < 9; ++e) rows[e / 3].push_back(((e % 4 == 0) + n[e / 3] * n[e % 3]) / (8 * r));
  return rows;
}

/// No two entries are alike.
Kernel dense(int rows, int columns, const Formula& factor) {
  return trace_kernel([&](F x, F y, F z) {
    const Formula r = sqrt(x * x + y * y + z * z);
    const Formula axes[] = {x, y, z};
    Rows matrix(rows);
    for (int t = 0; t < rows; ++t) {
      for (int s = 0; s < columns; ++s) {
        matrix[t].push_back(exp(factor * (1 + t + 0.1 * s) * r) / r + axes[s % 3] * (t + 1) / r);
      }
    }
    return matrix;
  });
}

TEST(Matrices, HaveTheirShapesAndValues) {
  const Kernel real = trace_kernel([](F x, F y, F z) { return Rows{{x, 2}, {y, 0}, {z, x * y}}; });
  EXPECT_EQ(real.source_components(), 2);
  EXPECT_EQ(real.target_components(), 3);
  EXPECT_FALSE(real.is_complex());
  EXPECT_EQ(real.values(3, 4, 5), (Values{3, 2, 4, 0, 5, 12}));
  const Kernel complex = trace_kernel([](F x, F y, F z) { return Rows{{x, i * y}, {z - i, 7}}; });
  EXPECT_EQ(complex.source_components(), 2);
  EXPECT_TRUE(complex.is_complex());
  EXPECT_EQ(complex.values(3, 4, 5), (Values{3, 0, 0, 4, 5, -1, 7, 0}));
}

TEST(Matrices, AreRefusedIfRaggedEmptyOrTooLarge) {
  const auto refused = [](const Rows& rows, const char* part) {
    EXPECT_THAT([&] { trace_radial_kernel([&](F) { return rows; }); },
                fails_with(ErrorCode::invalid_argument, part));
  };
  refused({{1, 2}, {3, 4}, {5}}, "ragged: row 2 has 1 entries, but row 0 has 2");
  refused({}, "is 0 x 0");
  refused(Rows(2), "is 2 x 0");
  refused(Rows(10, {1}), "is 10 x 1, but must have from 1 to 9");
}

TEST(Matrices, HaveTheirSymmetriesFound) {
  const Kernel flow = trace_kernel(oseen);
  EXPECT_EQ(flow.traits().homogeneity, -1);
  EXPECT_EQ(flow.traits().parity, (std::array{even, even, even}));
  EXPECT_TRUE(KernelAccess::shape(flow).is_reciprocal);
  EXPECT_TRUE(KernelAccess::shape(Kernel::biot_savart(1)).is_reciprocal);
  EXPECT_TRUE(KernelAccess::shape(Kernel::helmholtz(1)).is_reciprocal);

  // No signs of rows and columns negate one entry of four.
  const Kernel twisted = trace_kernel([](F x, F y, F z) { return Rows{{x, y}, {y * y, z * z}}; });
  EXPECT_EQ(twisted.traits().parity, (std::array{none, none, even}));
  EXPECT_EQ(twisted.traits().homogeneity, std::nullopt);
  const Kernel mixed = trace_kernel([](F x, F y, F) { return x + i * x * y; });
  EXPECT_EQ(mixed.traits().parity, (std::array{odd, none, even}));
  for (const Kernel& kernel : {flow, twisted, mixed}) {
    EXPECT_NO_THROW(detail::check_traits(kernel, 0.5, 1e-9));
  }
  const std::function<Rows(F, F, F)> one_way[] = {
      [](F x, F, F) { return Rows{{1, x}, {x, 1}}; },
      [](F x, F, F) { return Rows{{1, i * x * x}, {-i * x * x, 1}}; },
      [](F x, F, F) { return Rows{{exp(x), 0}, {0, 1}}; }};
  for (const auto& function : one_way) {
    EXPECT_FALSE(KernelAccess::shape(trace_kernel(function)).is_reciprocal) << &function - one_way;
  }
}

TEST(Matrices, ShareTheFactorsOfTheirEntries) {
  const auto steps = [](const Kernel& kernel) {
    return KernelAccess::shape(kernel).formula->program({}, Precision::full).steps.size();
  };
  // The inverse root, a unit vector, its product with the force, and two steps a component.
  EXPECT_EQ(steps(Kernel::stokeslet()), 13);
  EXPECT_EQ(steps(trace_kernel(oseen)), 14);
}

TEST(ComplexFormulas, HaveThePrincipalValues) {
  const auto expect_like_numbers = [](const auto& f) {
    const Kernel kernel = trace_kernel([&](F x, F y, F) { return f(x + i * y); });
    for (const Complex z :
         {Complex(0.3, 0.7), {-2, 0.1}, {-0.4, -3}, {5, -1e-9}, {-3, 0}, {0, 2}}) {
      const Values parts = kernel.values(z.real(), z.imag(), 1);
      const Complex exact = f(z);
      EXPECT_LT(std::abs(Complex(parts[0], parts.back() * kernel.is_complex()) - exact),
                1e-14 * std::abs(exact))
          << z;
    }
  };
  expect_like_numbers([](const auto& z) { return (z - 2.0) * conj(z) / (z + i) - z; });
  expect_like_numbers([](const auto& z) { return sqrt(z); });
  expect_like_numbers([](const auto& z) { return log(z); });
  expect_like_numbers([](const auto& z) { return exp(z); });
  expect_like_numbers([](const auto& z) { return sin(z) + 2.0 * cos(z); });
  expect_like_numbers([](const auto& z) { return tanh(z); });
  expect_like_numbers([](const auto& z) { return pow(z, -5.0); });
  expect_like_numbers([](const auto& z) { return pow(z, 0.3); });
  expect_like_numbers([](const auto& z) { return pow(z, 0.5 * i); });
  expect_like_numbers([](const auto& z) { return abs(z) * z.real() + z.imag(); });
}

TEST(ComplexFormulas, KeepSmallArguments) {
  const Values small = {1e-20, 2e-20};
  for (const auto& f : {std::function<Formula(F)>([](F z) { return expm1(z); }),
                        {[](F z) { return log1p(z); }},
                        {[](F z) { return sin(z); }}}) {
    const Kernel kernel = trace_kernel([&](F x, F y, F) { return f(x + i * y); });
    EXPECT_LT(relative_error(kernel.values(small[0], small[1], 1), small), 1e-15);
  }
}

TEST(ComplexFormulas, RefuseWhatNeedsRealNumbers) {
  const auto refused = [](const char* part) { return fails_with(ErrorCode::unsupported, part); };
  EXPECT_THAT([] { erf(Formula(i)); }, refused("error function of a complex value"));
  EXPECT_THAT([] { atan(Formula(i)); }, refused("atan of a complex value"));
  EXPECT_THAT([] { max(Formula(1), i); }, refused("comparison of a complex value"));
  EXPECT_THAT([] { where_positive(Formula(i), 1); }, refused("comparison of a complex value"));
}

class LargeMatrices : public DeviceTest {};

TEST_P(LargeMatrices, ServeDipolesDerivativesAndTheTranspose) {
  const std::pair<Kernel, DirectShape> cases[] = {{dense(9, 9, -0.1), {1, false, 1, true}},
                                                  {dense(9, 1, 0.1 * i), {2, true}},
                                                  {dense(2, 9, 0.1 * i), {0, true, 1, true}}};
  for (const auto& [kernel, shape] : cases) {
    const Job job{kernel, shape, scattered(3, 0, 1), scattered(2, 1.25, 2)};
    // Third differences at this step are right to about 1e-8.
    EXPECT_LT(relative_error(job.run(device()), job.by_differences(4e-3)), 1e-6);
  }
}

TEST_P(LargeMatrices, AddTheirLimitsAtDistanceZero) {
  const auto function = [](F r) { return Rows{{sin(r) / r, 0, 2}, {i * exp(-r), r, 3}}; };
  Job job{trace_radial_kernel(function), {}, {Point{}}, {Point{}}, {1, 0, 10, 0, 100, 0}};
  EXPECT_EQ(job.run(device()), (Values{201, 0, 300, 1}));
  job.kernel = trace_radial_kernel(function, {.at_zero = 5});
  EXPECT_EQ(job.run(device()), (Values{5, 0, 50, 0}));
}

FARFOLD_ON_EACH_DEVICE(LargeMatrices);

TEST(Matrices, OfTheLargestKindServeEverythingAtOnce) {
  const Job job{
      dense(9, 9, 0.1 * i), {2, true, 1, true}, scattered(1, 0, 1), scattered(1, 1.25, 2)};
  EXPECT_LT(relative_error(job.run(Device::cpu()), job.by_differences(4e-3)), 1e-6);
}

}  // namespace
}  // namespace farfold::test

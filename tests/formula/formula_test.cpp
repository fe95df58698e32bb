// Tracing: what is found by probing, what is refused, and that simplification keeps values.

#include "farfold/formula.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "formula/jobs.hpp"
#include "formula/symbolic.hpp"
#include "physics/evaluate.hpp"
#include "support/errors.hpp"
#include "support/norms.hpp"

namespace farfold::test {
namespace {

using F = const Formula&;
using enum Parity;

TEST(Tracing, FindsParity) {
  const auto parity = [](const auto& function) { return trace_kernel(function).traits().parity; };
  EXPECT_EQ(parity([](F x, F y, F z) { return x * pow(x * x + y * y + z * z, -1.5); }),
            (std::array{odd, even, even}));
  EXPECT_EQ(parity([](F x, F y, F z) { return (x + 2 * y) * sin(z); }),
            (std::array{none, none, odd}));
  EXPECT_EQ(parity([](F x, F y, F z) { return exp(-1e8 * (x * x + abs(y)) + 1e-3 * z); }),
            (std::array{even, even, none}));
  EXPECT_EQ(parity([](F x, F, F) { return 1 + max(x - 1000, 0); }), (std::array{none, even, even}));
  EXPECT_EQ(
      parity([](F x, F y, F z) { return exp(x) + exp(-x) + (expm1(y) - expm1(-y)) * y * z * z; }),
      (std::array{even, even, even}));
  // No probe meets this bump.
  EXPECT_EQ(parity([](F x, F y, F z) { return 1 + exp(-1e6 * (pow(x - 0.3, 2) + y * y + z * z)); }),
            (std::array{none, even, even}));
}

TEST(Tracing, FindsHomogeneity) {
  const auto degree = [](const auto& f) { return trace_radial_kernel(f).traits().homogeneity; };
  EXPECT_EQ(degree([](F r) { return 3 / r; }), -1);
  EXPECT_EQ(degree([](F r) { return pow(r, 0.3); }), 0.3);
  EXPECT_EQ(degree([](F r) { return pow(r, -12); }), -12);
  EXPECT_EQ(degree([](F r) { return exp(-1e-12 * r) / r; }), std::nullopt);
  EXPECT_EQ(degree([](F r) { return rsqrt(r * r + 1e-24); }), std::nullopt);
  EXPECT_EQ(degree([](F r) { return r * r * log(r); }), std::nullopt);
  EXPECT_EQ(degree([](F r) { return where_positive(1e5 - r, 1 / r); }), std::nullopt);
  EXPECT_EQ(degree([](F r) { return 1 / r + max(0, 0.01 - abs(r - 3.3)); }), std::nullopt);
  const auto lopsided = [](F x, F y, F z) { return (x + 2 * y) / pow(x * x + y * y + z * z, 1.5); };
  EXPECT_EQ(trace_kernel(lopsided).traits().homogeneity, -2);
}

TEST(Tracing, RefusesWhatIsTooLargeOrNotANumber) {
  const auto refused = [](const char* part) {
    return fails_with(ErrorCode::invalid_argument, part);
  };
  const auto chain = [](Formula r, int length) {
    for (int i = 0; i < length; ++i) r = sin(r);
    return r;
  };
  const auto wide = [&](F r) { return chain(r, 400) + chain(2 * r, 400) + chain(3 * r, 400); };
  EXPECT_THAT([&] { chain(1, 1'000'000'000); }, refused("nests more than 500"));
  EXPECT_THAT([&] { trace_radial_kernel(wide); }, refused("more than 1000 operations"));
  EXPECT_THAT([] { trace_radial_kernel([](F r) { return r * log(Formula(-1)); }); },
              refused("NaN"));
  EXPECT_THAT([] { trace_radial_kernel(nullptr); }, refused("empty"));
}

TEST(Tracing, TakesSharedPartsOnce) {
  const Kernel kernel = trace_radial_kernel([](Formula r) {
    for (int i = 0; i < 100; ++i) r = 0.5 * (r + sin(r));
    return r;
  });
  const Job job{kernel, {1, true}, scattered(2, 0, 1), scattered(2, 1, 2)};
  // Second differences at this step are right to about 1e-9.
  EXPECT_LT(relative_error(job.run(Device::cpu()), job.by_differences(2e-3)), 1e-6);
}

TEST(Tracing, GivesAScreenedPotentialTheStepsOfTheBuiltInOne) {
  const auto steps = [](const Kernel& kernel) {
    return detail::KernelAccess::shape(kernel).formula->program({}, Precision::full).steps.size();
  };
  // The inverse root, the root, its multiple, the exponential, their product, and the sum.
  EXPECT_EQ(steps(trace_radial_kernel([](F r) { return exp(-2 * r) / r; })), 6);
  EXPECT_EQ(steps(trace_kernel([](F x, F y, F z) { return 1 / sqrt(z * z + x * x + y * y); })), 2);
}

/// The same expression for the same seed, in numbers or in formulas.
template <class T>
T random_expression(unsigned seed, const T& x, const T& y, const T& z) {
  using std::abs, std::pow, std::sin, std::sqrt;
  std::mt19937 random(seed);
  std::vector<T> parts = {x, y, z, sqrt(x * x + y * y + z * z), T(-1), T(2.5)};
  for (int i = 0; i < 10; ++i) {
    const T a = parts[parts.size() - 1 - random() % 4];
    const T b = parts[random() % parts.size()];
    const T positive = parts[3] * (1 + b * b);
    const T choices[] = {a + b,        a - 2.5 * b, a * b,       a / positive,
                         -a * x,       a * a,       sqrt(a * a), pow(positive, -1.5),
                         a / parts[3], sin(a)};
    parts.push_back(choices[random() % std::size(choices)]);
  }
  return parts.back() + parts[parts.size() - 2] + 3 * parts[3];
}

TEST(Tracing, KeepsTheValuesOfRandomExpressions) {
  for (unsigned seed = 0; seed < 200; ++seed) {
    const Kernel traced =
        trace_kernel([&](F x, F y, F z) { return random_expression(seed, x, y, z); });
    const Kernel plain(
        [&](double x, double y, double z) { return random_expression(seed, x, y, z); });
    Job job{traced, {}, scattered(3, 0, seed), scattered(4, 0.25, seed + 1)};
    const Values found = job.run(Device::cpu());
    job.kernel = plain;
    // The expressions may magnify rounding a thousandfold.
    EXPECT_LT(relative_error(found, job.by_differences(0)), 1e-11) << "seed " << seed;
  }
}

}  // namespace
}  // namespace farfold::test

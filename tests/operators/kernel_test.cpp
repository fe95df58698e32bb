#include <gtest/gtest.h>

#include <limits>
#include <stdexcept>

#include "farfold/operators.hpp"
#include "support/errors.hpp"
#include "support/kernels.hpp"

namespace farfold::test {
namespace {

constexpr double nan = std::numeric_limits<double>::quiet_NaN();
constexpr double infinity = std::numeric_limits<double>::infinity();

double inverse_distance(double x, double y, double z) { return 1 / norm(x, y, z); }

/// Every way of building operators must throw what `matcher` expects.
template <class Matcher>
void expect_refused(const Kernel& kernel, const Matcher& matcher, int level = 2) {
  const Operators operators(kernel, 1, {3, 1e-3});
  EXPECT_THAT([&] { return operators.compressed(level); }, matcher);
  EXPECT_THAT([&] { return operators.dense<float>(level); }, matcher);
  EXPECT_THAT(([&] { return operators.matrix(level, {-3, 0, 0}); }), matcher);
}

TEST(Kernel, BuiltInsMatchClosedForms) {
  // |(2, -3, 6)| = 7
  EXPECT_DOUBLE_EQ(Kernel::laplace()(2, -3, 6), 1.0 / 7);
  EXPECT_DOUBLE_EQ(Kernel::yukawa(2)(2, -3, 6), std::exp(-14.0) / 7);
  EXPECT_DOUBLE_EQ(Kernel::gaussian(3.5)(2, -3, 6), std::exp(-2.0));
  EXPECT_DOUBLE_EQ(Kernel::plummer(24)(2, -3, 6), 1.0 / 25);
}

TEST(Kernel, BuiltInsHoldWhereTheSquareOfRDoesNot) {
  EXPECT_DOUBLE_EQ(Kernel::laplace()(2e-200, -3e-200, 6e-200), 1 / 7e-200);
  EXPECT_DOUBLE_EQ(Kernel::plummer(24e200)(2e200, -3e200, 6e200), 1 / 25e200);
  EXPECT_NEAR(Kernel::gaussian(3.5e-200)(2e-200, -3e-200, 6e-200), std::exp(-2.0), 1e-15);
}

TEST(Kernel, IsHomogeneousWithoutALengthScale) {
  EXPECT_EQ(Kernel::yukawa(0).traits().homogeneity, -1);
  EXPECT_EQ(Kernel::plummer(0).traits().homogeneity, -1);
  EXPECT_EQ(Kernel::yukawa(1).traits().homogeneity, std::nullopt);
}

TEST(Kernel, RefusesBadParameters) {
  for (const double bad : {-1.0, nan, infinity}) {
    EXPECT_THAT([&] { Kernel::yukawa(bad); }, fails_with(ErrorCode::invalid_argument, "kappa"));
    EXPECT_THAT([&] { Kernel::gaussian(bad); }, fails_with(ErrorCode::invalid_argument, "sigma"));
    EXPECT_THAT([&] { Kernel::plummer(bad); }, fails_with(ErrorCode::invalid_argument, "epsilon"));
  }
  EXPECT_THAT([] { Kernel::gaussian(0); }, fails_with(ErrorCode::invalid_argument, "sigma is 0"));
}

TEST(Kernel, ValuesThatAreNotFiniteAreNamed) {
  for (const double bad : {nan, -infinity}) {
    expect_refused(Kernel([bad](double x, double, double) { return x > 0.9 ? bad : 1; }, {"holed"}),
                   fails_with(ErrorCode::not_finite, "holed", "r = (0.9"));
  }
}

TEST(Kernel, ExceptionsBecomeErrors) {
  const auto throwing = [](const auto& exception) {
    return Kernel([exception](double x, double, double) { return x > 0.9 ? throw exception : 1; });
  };
  expect_refused(throwing(std::range_error("past the table")),
                 fails_with(ErrorCode::invalid_argument, "past the table"));
  expect_refused(throwing(7), fails_with(ErrorCode::invalid_argument, "threw"));
  expect_refused(throwing(std::bad_alloc()), fails_with(ErrorCode::out_of_memory, "host"));
}

TEST(Kernel, FalseParityIsRefused) {
  expect_refused(Kernel(skewed_kernel(), {.parity = {Parity::none, Parity::even, Parity::none}}),
                 fails_with(ErrorCode::invalid_argument, "even parity along y"));
  expect_refused(Kernel(inverse_distance, {.parity = {Parity::even, Parity::even, Parity::odd}}),
                 fails_with(ErrorCode::invalid_argument, "odd parity along z"));
}

TEST(Kernel, FalseHomogeneityIsRefused) {
  expect_refused(Kernel(inverse_distance, {.homogeneity = -2}),
                 fails_with(ErrorCode::invalid_argument, "homogeneity -2"));
  // This one looks homogeneous until the cells are as small as its softening.
  const auto softened = [](double x, double y, double z) { return 1 / (norm(x, y, z) + 1e-14); };
  expect_refused(Kernel(softened, {.homogeneity = -1}),
                 fails_with(ErrorCode::invalid_argument, "homogeneity -1"), 40);
  EXPECT_THAT([] { Operators(Kernel(inverse_distance, {.homogeneity = nan}), 1); },
              fails_with(ErrorCode::invalid_argument, "homogeneity", "nan"));
}

}  // namespace
}  // namespace farfold::test

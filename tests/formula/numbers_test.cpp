// The vector forms of elementary functions, against the standard library.

#include <gtest/gtest.h>

#include <cmath>
#include <limits>

#include "farfold/p2p/elementary.hpp"

namespace farfold::test {
namespace {

template <class Real>
class VectorsOf : public testing::Test {
 protected:
  using Vector = detail::Number<Real, 16>;
  static constexpr double epsilon = std::numeric_limits<Real>::epsilon();
};

using Reals = testing::Types<float, double>;
TYPED_TEST_SUITE(VectorsOf, Reals);

TYPED_TEST(VectorsOf, GiveSinesAndCosines) {
  using N = typename TestFixture::Vector;
  for (int i = -2000; i <= 2000; ++i) {
    const double x = static_cast<TypeParam>(0.0013 * i * std::abs(i));
    EXPECT_NEAR(sin(N(x))[1], std::sin(x), 2 * this->epsilon) << x;
    EXPECT_NEAR(cos(N(x))[1], std::cos(x), 2 * this->epsilon) << x;
  }
  for (const double x : {1e9, -1e17, 1e30}) EXPECT_LE(std::abs(sin(N(x))[0]), 1.001);
  EXPECT_TRUE(std::isnan(cos(N(NAN))[0]));
}

TYPED_TEST(VectorsOf, GiveLogarithms) {
  using N = typename TestFixture::Vector;
  for (int i = -2000; i <= 2000; ++i) {
    const double x = static_cast<TypeParam>(std::exp(1e-8 * i * i * i));
    EXPECT_NEAR(log(N(x))[1], std::log(x), 3 * this->epsilon * std::abs(std::log(x))) << x;
  }
  EXPECT_TRUE(std::isnan(log(N(-2))[0]));
  EXPECT_TRUE(std::isnan(log(N(NAN))[0]));
}

}  // namespace
}  // namespace farfold::test

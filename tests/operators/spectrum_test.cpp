#include "operators/spectrum.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <random>

namespace farfold::test {
namespace {

using detail::Matrix;

// As for a complex kernel. Eigen alone fails on about one in a hundred of these.
TEST(Eigenpairs, ConvergeForEqualEigenvaluesFarAboveTheEntries) {
  constexpr int half = 34;
  for (unsigned seed = 0; seed < 400; ++seed) {
    std::mt19937 random(seed);
    Matrix waves(2 * half, 2);
    for (int i = 0; i < half; ++i) {
      const double phase = static_cast<double>(random() % 1024) / 163;
      waves[i][0] = waves[half + i][1] = std::cos(phase);
      waves[half + i][0] = std::sin(phase);
      waves[i][1] = -std::sin(phase);
    }
    const detail::Spectrum found = eigenpairs(product(waves, transposed(waves)));
    const Matrix parts = product(found.vectors, waves);
    for (int k = 0; k < 3; ++k) {
      EXPECT_NEAR(found.energies[k], k < 2 ? half : 0, 1e-12) << "seed " << seed;
      EXPECT_NEAR(std::hypot(parts[k][0], parts[k][1]), k < 2 ? std::sqrt(half) : 0, 1e-12);
    }
  }
}

}  // namespace
}  // namespace farfold::test

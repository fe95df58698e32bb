// Functors keep their accuracy under -ffast-math. This file, which judges them, is built without.

#include "formula/fast_math.hpp"

#include <gtest/gtest.h>

#include <cmath>

#include "farfold/p2p/vectors.hpp"
#include "formula/jobs.hpp"
#include "support/norms.hpp"

namespace farfold::test {
namespace {

double rounding(Precision precision) { return precision == Precision::full ? 2e-15 : 1e-6; }

TEST(FastMath, KeepsTheDistanceOfClosePointsInDouble) {
  std::vector<Point> points = scattered(40, 0.1, 1);
  for (int i = 0; i < 40; ++i)
    points.push_back({points[i][0] + 1e-7, points[i][1] - 2e-7, points[i][2]});
  // The library's own kernel shares inline functions with the functor, and must not suffer.
  for (const Kernel& kernel : {fast_math_laplace(), Kernel::laplace()}) {
    for (const int derivatives : {0, 1}) {
      const Job job{kernel, {derivatives}, points, points};
      const Values exact = Job{Kernel::laplace(), job.shape, points, points}.run(Device::cpu());
      for (int bytes = 16; bytes <= detail::widest_vectors(); bytes *= 2) {
        // Two floats hold a coordinate to 4e-15, which is 2e-8 of the distance.
        EXPECT_LT(relative_error(job.run(Device::cpu(), Precision::detailed, bytes), exact), 1e-6)
            << bytes << " bytes, derivatives " << derivatives;
      }
    }
  }
}

TEST(FastMath, LeavesOutPairsAtDistanceZero) {
  const std::vector<Point> points = scattered(50, 0, 2);
  const Job job{fast_math_laplace(), {1}, points, points};
  const Values exact = Job{Kernel::laplace(), {1}, points, points}.run(Device::cpu());
  for (const Precision precision : precisions) {
    for (int bytes = 16; bytes <= detail::widest_vectors(); bytes *= 2) {
      EXPECT_LT(relative_error(job.run(Device::cpu(), precision, bytes), exact),
                rounding(precision));
    }
  }
}

TEST(FastMath, KeepsTheDigitsOfElementaryFunctions) {
  Job job{fast_math_waves(), {}, {Point{}}, scattered(100, 0, 3), {1}};
  for (Point& r : job.targets) r = {128 * r[0] - 64, 1024 * r[1], 0.5 + r[2]};
  for (const Precision precision : precisions) {
    for (int bytes = 16; bytes <= detail::widest_vectors(); bytes *= 2) {
      const Values found = job.run(Device::cpu(), precision, bytes);
      for (std::size_t t = 0; t < found.size(); ++t) {
        const auto [x, y, z] = job.targets[t];
        const double size = std::exp(x) * std::log(z);
        EXPECT_NEAR(found[t] / size, std::sin(y), rounding(precision)) << bytes << " bytes";
      }
    }
  }
}

}  // namespace
}  // namespace farfold::test

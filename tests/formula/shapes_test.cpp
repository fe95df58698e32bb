// Jobs of every shape, against differences of the kernel's values.

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <span>

#include "farfold/formula.hpp"
#include "farfold/p2p/vectors.hpp"
#include "fmm/near/near_field.hpp"
#include "formula/jobs.hpp"
#include "support/devices.hpp"
#include "support/errors.hpp"
#include "support/norms.hpp"

namespace farfold::test {
namespace {

// At this step and distances near 2, third differences are right to about 1e-8.
constexpr double step = 4e-3;
constexpr double differences = 1e-6;
// Some hundred terms of either sign, each right to a few roundings.
constexpr double double_rounding = 1e-13;
constexpr double float_rounding = 1e-5;

double rounding(Precision precision) {
  return precision == Precision::full ? double_rounding : float_rounding;
}

class Shapes : public DeviceTest {
 protected:
  static void expect_differences(const Kernel& kernel, const DirectShape& shape,
                                 std::span<const Precision> in) {
    SCOPED_TRACE(describe(kernel, shape));
    const Job job{kernel, shape, scattered(3, 0, 1), scattered(2, 1.25, 2)};
    const Values exact = job.by_differences(step);
    for (const Precision precision : in) {
      EXPECT_LT(relative_error(job.run(device(), precision), exact),
                std::max(differences, rounding(precision)));
    }
  }
};

TEST_P(Shapes, WithEverythingMatchDifferences) {
  for (const Kernel& kernel : all_kernels()) {
    expect_differences(kernel, {.derivatives = 2, .dipoles = true}, std::span(precisions).first(2));
  }
}

TEST_P(Shapes, OfPotentialsMatchTheValues) {
  for (const Kernel& kernel : all_kernels()) {
    for (const DirectShape& shape : {DirectShape{}, {.nrhs = 2, .transposed = true}}) {
      const Job job{kernel, shape, scattered(20, 0, 1), scattered(5, -0.5, 2)};
      EXPECT_LT(relative_error(job.run(device()), job.by_differences(0)), double_rounding)
          << describe(kernel, shape);
    }
  }
}

TEST_P(Shapes, SweepMatchesDifferences) {
  int turn = 0;
  for (const Kernel& kernel : all_kernels()) {
    for (int index = 0; index < 12; ++index) {
      // Compiling all of them would take minutes.
      if (++turn % 7 != 0 && device().is_cuda()) continue;
      DirectShape shape{index % 3, index / 3 % 2 != 0, 1, index / 6 != 0};
      shape.nrhs = turn % 2 == 0 ? 1 : detail::NearField(device(), kernel).most_rhs(shape);
      expect_differences(kernel, shape, std::span(precisions).subspan(turn / 3 % 3, 1));
    }
  }
}

/// Several runs, batches and passes, and coincident points in the first run.
Job crowded(const Kernel& kernel, const DirectShape& shape, int targets) {
  Job job{kernel, shape, scattered(1100, 0, 3), scattered(targets, 0, 3)};
  job.breaks = {130, 131, 500};
  return job;
}

TEST_P(Shapes, ServeGroupsOfAnySize) {
  for (const auto& [kernel, nrhs] :
       {std::pair{Kernel::laplace(), 16}, {Kernel::stokeslet(), 1}, {Kernel::stokeslet(), 16}}) {
    for (const int targets : {1, 19, 40, 128}) {
      Job job = crowded(kernel, {.nrhs = nrhs}, targets);
      if (targets > 19) job.sources.resize(520);
      const Values exact = job.by_differences(0);
      for (const Precision precision : precisions) {
        EXPECT_LT(relative_error(job.run(device(), precision), exact), rounding(precision))
            << describe(kernel, job.shape) << ", " << targets << " targets";
      }
    }
  }
}

TEST(ShapesOnTheCpu, AgreeOnVectorsOfAnyWidth) {
  for (const Kernel& kernel : all_kernels()) {
    for (const DirectShape& shape : {DirectShape{}, {1}, {.derivatives = 1, .dipoles = true}}) {
      const Job job = crowded(kernel, shape, 2);
      const Values widest = job.run(Device::cpu());
      for (int bytes = 16; bytes <= detail::widest_vectors(); bytes *= 2) {
        for (const Precision precision : precisions) {
          EXPECT_LT(relative_error(job.run(Device::cpu(), precision, bytes), widest),
                    rounding(precision))
              << describe(kernel, shape) << ", " << bytes << " bytes";
        }
      }
    }
  }
}

TEST_P(Shapes, KeepTheDistanceOfCloseDoublesInAnyRun) {
  for (const int nrhs : {1, 2}) {
    for (const double gap : {1e-2, 1e-5, 1e-11}) {
      Job job = crowded(Kernel::laplace(), {1, false, nrhs}, 40);
      for (int t = 0; t < 40; ++t) {
        job.sources[140 + 24 * t] = job.targets[t];
        job.sources[140 + 24 * t][t % 3] += gap;
      }
      EXPECT_LT(relative_error(job.run(device(), Precision::detailed), job.run(device())), 2e-6)
          << nrhs << " right-hand sides, " << gap << " apart";
    }
  }
}

TEST_P(Shapes, TakeEachSourceAtItsNearestImage) {
  for (const int nrhs : {1, 2}) {
    Job job{Kernel::laplace(), {.nrhs = nrhs}, scattered(50, -0.5, 4), scattered(7, -0.5, 5)};
    job.targets[0] = {};
    const Values exact = job.by_differences(0);
    job.period = {1, 0, 2};
    for (int i = 0; i < 50; ++i) {
      job.sources[i][0] += i % 5 - 2;
      job.sources[i][2] += 2 * (i % 3 - 1);
    }
    for (const Precision precision : precisions) {
      EXPECT_LT(relative_error(job.run(device(), precision), exact), rounding(precision));
    }
  }
}

TEST_P(Shapes, KeepToTheRangeOfAFloat) {
  // The results go as r^-4 at most, and r^-7 would leave the range.
  for (const double scale : {0x1p-28, 0x1p24}) {
    for (const Kernel& kernel : {Kernel::laplace(), Kernel::stokeslet(), Kernel::plummer(scale),
                                 Kernel::yukawa(0.7 / scale)}) {
      Job job{
          kernel, {.derivatives = 2, .dipoles = true}, {{0, 0, 0}}, {{scale, -2 * scale, scale}}};
      job.charges = job.inputs();
      for (std::size_t i = 0; i < job.charges.size(); i += 4) job.charges[i] = 0;
      const Values exact = job.run(device());
      const Values found = job.run(device(), Precision::single);
      EXPECT_LT(relative_error({found.begin() + 4, found.begin() + 10},
                               {exact.begin() + 4, exact.begin() + 10}),
                float_rounding)
          << kernel.traits().name << " at " << scale;
    }
  }
}

TEST_P(Shapes, OfATracedKernelEqualThoseOfTheBuiltInOne) {
  const Kernel traced = trace_radial_kernel([](const Formula& r) { return exp(-2 * r) / r; });
  for (const int derivatives : {0, 1}) {
    EXPECT_LT(relative_error(crowded(traced, {derivatives}, 37).run(device()),
                             crowded(Kernel::yukawa(2), {derivatives}, 37).run(device())),
              double_rounding);
  }
}

FARFOLD_ON_EACH_DEVICE(Shapes);

TEST(PlainCallables, HaveOnlyPotentialsOfCharges) {
  const Kernel kernel([](double x, double y, double z) { return x + y * y * z; },
                      {.name = "plain"});
  const Job job{kernel, {.transposed = true}, scattered(9, 0, 1), scattered(4, 0, 2)};
  EXPECT_LT(relative_error(job.run(Device::cpu()), job.by_differences(0)), double_rounding);
  const detail::NearField near(Device::cpu(), kernel);
  EXPECT_EQ(near.most_rhs({}), 1);
  for (const DirectShape& shape : {DirectShape{2}, {.dipoles = true}, {.nrhs = 2}}) {
    EXPECT_THAT([&] { near.require(shape, Precision::full); },
                fails_with(ErrorCode::unsupported, "plain"));
  }
}

}  // namespace
}  // namespace farfold::test

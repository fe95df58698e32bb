// NVRTC needs no GPU, so every build with CUDA checks that the generated code compiles.

#include "formula/nvrtc.hpp"

#include <gtest/gtest.h>

#include "farfold/formula.hpp"
#include "formula/jobs.hpp"
#include "formula/symbolic.hpp"
#include "physics/evaluate.hpp"
#include "support/errors.hpp"

namespace farfold::test {
namespace {

detail::CompiledPair compile(const Kernel& kernel, const DirectShape& shape,
                             Precision precision = Precision::full, int architecture = 90,
                             bool listed = false) {
  const detail::Symbolic& formula = *detail::KernelAccess::shape(kernel).formula;
  return compile_pair(formula.program(shape, precision), formula.limits(shape), precision,
                      architecture, listed);
}

TEST(Nvrtc, HoldsFourTargetsOfSixteenSidesWithoutSpills) {
  const detail::CompiledPair pair = compile(Kernel::laplace(), {.nrhs = 16});
  EXPECT_EQ(pair.held, 4);
  EXPECT_FALSE(pair.cubin->spills);
}

TEST(Nvrtc, CompilesOnceForAllValuesOfAParameter) {
  const detail::CompiledPair first = compile(Kernel::helmholtz(3), {}, Precision::single, 75);
  const detail::CompiledPair second = compile(Kernel::helmholtz(7.5), {}, Precision::single, 75);
  EXPECT_EQ(first.cubin, second.cubin);
  EXPECT_NE(first.constants, second.constants);
}

TEST(Nvrtc, CompilesSeriesOnceForAllLengths) {
  const auto smeared = [](double a) {
    return trace_radial_kernel([a](const Formula& r) { return (1 - exp(-a * r)) / r; });
  };
  const detail::CompiledPair first = compile(smeared(0.0123), {2, true}, Precision::single);
  EXPECT_EQ(first.cubin, compile(smeared(700), {2, true}, Precision::single).cubin);
  EXPECT_FALSE(first.cubin->spills);
}

TEST(Nvrtc, CompilesListedPairsApart) {
  for (const Precision precision : precisions) {
    const auto* const listed = compile(Kernel::yukawa(2), {1, true}, precision, 90, true).cubin;
    EXPECT_LT(listed->image.size(),
              compile(Kernel::yukawa(2), {1, true}, precision).cubin->image.size());
  }
}

TEST(Nvrtc, ReportsAnUnknownArchitecture) {
  EXPECT_THAT([] { compile(Kernel::laplace(), {}, Precision::full, 11); },
              fails_with(ErrorCode::unsupported, "NVRTC"));
}

TEST(Nvrtc, TargetsTheLastArchitectureThatItKnows) {
  const std::vector supported = {75, 80, 90, 100, 110, 103, 120};
  EXPECT_EQ(detail::nvrtc_target(75, supported), "sm_75");
  EXPECT_EQ(detail::nvrtc_target(103, supported), "sm_103");
  EXPECT_EQ(detail::nvrtc_target(107, supported), "compute_103");
  EXPECT_EQ(detail::nvrtc_target(130, supported), "compute_120");
  EXPECT_THAT([&] { detail::nvrtc_target(61, supported); },
              fails_with(ErrorCode::unsupported, "sm_61"));
}

TEST(Nvrtc, GivesPtxToACardThatIsNewerThanIt) {
  EXPECT_THAT(compile(Kernel::laplace(), {}, Precision::full, 990).cubin->image,
              ::testing::HasSubstr(".entry direct"));
}

TEST(Nvrtc, SweepCompilesEveryKernel) {
  int turn = 0;
  for (const Kernel& kernel : all_kernels()) {
    const DirectShape shape{turn % 3, turn % 4 == 1, 1, turn % 5 == 2};
    const detail::CompiledPair pair =
        compile(kernel, shape, precisions[turn / 3 % 3], turn % 2 == 0 ? 90 : 75);
    EXPECT_FALSE(pair.cubin->spills) << describe(kernel, shape);
    ++turn;
  }
}

}  // namespace
}  // namespace farfold::test

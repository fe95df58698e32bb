#include <gmock/gmock.h>
#include <omp.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <limits>
#include <thread>
#include <vector>

#include "operators/matrix.hpp"
#include "operators/operator_set.hpp"
#include "support/errors.hpp"
#include "support/kernels.hpp"

namespace farfold::test {
namespace {

using detail::OperatorsAccess;
using SetPointer = std::shared_ptr<const detail::OperatorSet>;

constexpr double nan = std::numeric_limits<double>::quiet_NaN();
constexpr double infinity = std::numeric_limits<double>::infinity();

SetPointer set_of(const Operators& operators, int level) {
  return OperatorsAccess::level(operators, level).set;
}

auto constructing(double root_width, int order, double tolerance) {
  return [=] { return Operators(Kernel::laplace(), root_width, {order, tolerance}); };
}

TEST(Operators, RefuseBadOptions) {
  constexpr ErrorCode invalid = ErrorCode::invalid_argument;
  for (const double width : {0.0, -1.0, nan, infinity}) {
    EXPECT_THAT(constructing(width, 4, 1e-3), fails_with(invalid, "root_width"));
  }
  for (const int order : {-1, 1, 19}) {
    EXPECT_THAT(constructing(1, order, 1e-3), fails_with(invalid, "order", std::to_string(order)));
    EXPECT_THAT([&] { chebyshev_nodes(order); }, fails_with(invalid, "order"));
  }
  for (const double tolerance : {0.0, -1e-3, 1.0, nan, infinity}) {
    EXPECT_THAT(constructing(1, 4, tolerance), fails_with(invalid, "tolerance"));
  }
  EXPECT_THAT(constructing(1, 4, 1e-16), fails_with(ErrorCode::unreachable_tolerance, "1e-16"));
}

TEST(Operators, RefuseBadLevelsAndOffsets) {
  const Operators operators(Kernel::laplace(), 1, {2, 1e-3});
  for (const int level : {-1, 63}) {
    const auto refused = fails_with(ErrorCode::invalid_argument, "level", std::to_string(level));
    EXPECT_THAT([&] { return operators.compressed(level); }, refused);
    EXPECT_THAT([&] { return operators.dense<float>(level); }, refused);
    EXPECT_THAT(([&] { return operators.matrix(level, {2, 0, 0}); }), refused);
  }
  EXPECT_THAT(([&] { return operators.matrix(2, {1, -1, 0}); }),
              fails_with(ErrorCode::invalid_argument, "offset is (1, -1, 0)"));
  EXPECT_THAT(([&] { return operators.matrix(2, {0, 0, 4}); }),
              fails_with(ErrorCode::invalid_argument, "offset is (0, 0, 4)"));
  EXPECT_THAT([] { return Operators(Kernel::laplace(), 1e-300).compressed(62); },
              fails_with(ErrorCode::invalid_argument, "root_width is 1e-300", "level 62"));
  EXPECT_THAT([] { return Operators(dipole_kernel(), 1e-200, {2, 1e-3}).compressed(2); },
              fails_with(ErrorCode::not_finite, "dipole", "level 2"));
}

TEST(Operators, CompressedFormMultipliesOutToTheMatrix) {
  for (const Kernel& kernel : {skewed_kernel(), dipole_kernel()}) {
    const Operators operators(kernel, 5, {5, 1e-4});
    const auto [rank, factor, source, matrices, target] = operators.compressed(3);
    const int nodes = operators.nodes();
    ASSERT_LT(rank, set_of(operators, 3)->modes);
    ASSERT_EQ(matrices.size(), offset_count * rank * rank);
    const Offset offset{-3, 2, -1};
    const double* small = &matrices[std::size_t{1} * offset_index(offset) * rank * rank];
    const detail::Matrix dense = product(
        product(detail::transposed({source.data(), rank, nodes, nodes}), {small, rank, rank, rank}),
        {target.data(), rank, nodes, nodes});
    const std::vector<double> matrix = operators.matrix(3, offset);
    for (std::size_t i = 0; i < matrix.size(); ++i) {
      ASSERT_NEAR(factor * dense.values()[i], matrix[i], 1e-4 * std::abs(matrix[i]));
    }
  }
}

/// The relative error of one offset's compressed operator, in the Frobenius norm.
double compression_error(const Operators& operators, const Offset& offset) {
  const auto [rank, factor, source, matrices, target] = operators.compressed(2);
  const int inputs = operators.multipole_size();
  const int outputs = operators.local_size();
  const double* small = &matrices[std::size_t{1} * offset_index(offset) * rank * rank];
  const detail::Matrix dense = product(
      product(detail::transposed({source.data(), rank, inputs, inputs}), {small, rank, rank, rank}),
      {target.data(), rank, outputs, outputs});
  std::vector<double> matrix = operators.matrix(2, offset);
  const double size = detail::square_sum(matrix);
  detail::add_scaled(-factor, dense.values(), matrix.data());
  return std::sqrt(detail::square_sum(matrix) / size);
}

Kernel even_kernel(const char* name, double (*function)(double, double, double)) {
  return Kernel(function, {.name = name, .parity = {Parity::even, Parity::even, Parity::even}});
}

// A rotation of the axes gives two of each three operators, if it keeps the kernel.
TEST(Operators, AreRightAlongEveryAxis) {
  const Kernel nearly_round = even_kernel(
      "nearly round", [](double x, double y, double z) { return 1 / norm(x, y, 1.0001 * z); });
  for (const Kernel& kernel : {Kernel::helmholtz(3), Kernel::stokeslet(), Kernel::stresslet(),
                               Kernel::biot_savart(0.1), nearly_round}) {
    const Operators operators(kernel, 1, {3, 1e-7});
    for (const Offset offset : {Offset{2, -1, 0},
                                {-1, 0, 2},
                                {0, 2, -1},
                                {3, 1, -2},
                                {1, -2, 3},
                                {-2, 3, 1},
                                {-2, 2, 2}}) {
      EXPECT_LT(compression_error(operators, offset), 1e-6) << kernel.traits().name;
    }
  }
}

// The first sample of such a kernel's fields says little about the rest.
TEST(Operators, AreRightForRoughAndSteepKernels) {
  const Kernel cut_off = even_kernel(
      "cut off", [](double x, double y, double z) { return std::max(1 / norm(x, y, z) - 3, 0.0); });
  for (const Kernel& kernel : {cut_off, Kernel::gaussian(0.02)}) {
    const Operators operators(kernel, 1, {6, 1e-5});
    for (const Offset offset : {Offset{2, 0, 0}, {0, -2, 0}, {1, 0, 2}}) {
      EXPECT_LT(compression_error(operators, offset), 1e-4) << kernel.traits().name;
    }
  }
}

TEST(Operators, ModesAreExactlyEvenOrOdd) {
  for (const int p : {4, 5}) {
    const SetPointer set = set_of(Operators(shear_kernel(), 1, {p, 1e-3}), 2);
    EXPECT_EQ(set->target.space.parity[0], 3);
    for (const detail::Basis* basis : {&set->source, &set->target}) {
      const int nodes = basis->space.nodes();
      for (int i = 0; i < set->modes * nodes; ++i) {
        for (int axis = 1, step = 1; axis < 8; axis *= 2, step *= p) {
          const int image = i + (p - 1 - 2 * (i / step % p)) * step;
          const int odd = basis->parity[i / nodes] ^ basis->space.parity[0];
          ASSERT_EQ(basis->vectors[image], ((odd & axis) != 0 ? -1 : 1) * basis->vectors[i]);
        }
      }
    }
  }
}

TEST(Operators, HomogeneousLevelsShareOneSet) {
  const Operators dipole(dipole_kernel(), 3, {3, 1e-3});
  EXPECT_EQ(set_of(dipole, 2), set_of(dipole, max_level));
  EXPECT_DOUBLE_EQ(dipole.compressed(5).factor, 64 * dipole.compressed(2).factor);
  const Operators yukawa(Kernel::yukawa(1), 3, {3, 1e-3});
  EXPECT_NE(set_of(yukawa, 2), set_of(yukawa, 3));
  EXPECT_EQ(set_of(yukawa, 2), set_of(Operators(yukawa), 2));
}

TEST(Operators, AKernelThatUnderflowsHasRankZero) {
  const Operators operators(Kernel::gaussian(1e-3), 1, {3, 1e-3});
  EXPECT_EQ(operators.compressed(2).rank, 0);
  EXPECT_TRUE(operators.compressed(2).matrices.empty());
  EXPECT_EQ(operators.dense<float>(2).matrices.get()[0], 0);
  EXPECT_GT(operators.compressed(9).rank, 0);
}

TEST(Operators, AFailedBuildCanBeTriedAgain) {
  std::atomic<bool> broken = true;
  const Kernel kernel([&](double x, double, double) { return broken && x > 0.9 ? nan : 1; });
  const Operators operators(kernel, 1, {3, 1e-3});
  EXPECT_THAT([&] { return operators.compressed(2); }, fails_with(ErrorCode::not_finite, "nan"));
  broken = false;
  EXPECT_EQ(operators.compressed(2).rank, 1);
}

TEST(Operators, ThreadsGetOneSet) {
  const Operators operators(Kernel::yukawa(1), 1, {3, 1e-3});
  std::array<SetPointer, 4> sets;
  {
    std::vector<std::jthread> threads;
    threads.reserve(sets.size());
    for (SetPointer& set : sets) threads.emplace_back([&] { set = set_of(operators, 2); });
  }
  EXPECT_THAT(sets, testing::Each(set_of(operators, 2)));
#pragma omp parallel for num_threads(4)
  for (SetPointer& set : sets) set = set_of(operators, 3);
  EXPECT_THAT(sets, testing::Each(set_of(operators, 3)));
}

TEST(Operators, DoNotDependOnTheThreadCount) {
  const int usual = omp_get_max_threads();
  for (const Kernel& kernel : {Kernel::laplace(), skewed_kernel()}) {
    const auto build = [&](int threads) {
      omp_set_num_threads(threads);
      return set_of(Operators(kernel, 1, {5, 1e-8}), 2);
    };
    const SetPointer one = build(1);
    const SetPointer three = build(3);
    EXPECT_EQ(one->truncation, three->truncation);
    EXPECT_TRUE(one->source.vectors == three->source.vectors);
    EXPECT_TRUE(one->target.vectors == three->target.vectors);
    EXPECT_TRUE(unfolded(*one, one->modes) == unfolded(*three, three->modes));
  }
  omp_set_num_threads(usual);
}

}  // namespace
}  // namespace farfold::test

#include <gmock/gmock.h>

#include <cmath>
#include <memory>
#include <numbers>
#include <vector>

#include "farfold/operators.hpp"
#include "support/allocators.hpp"
#include "support/devices.hpp"
#include "support/errors.hpp"
#include "support/kernels.hpp"

namespace farfold::test {
namespace {

TEST(Nodes, AreAscendingChebyshevRoots) {
  for (int order = min_order; order <= max_order; ++order) {
    const std::vector<double> nodes = chebyshev_nodes(order);
    ASSERT_EQ(nodes.size(), order);
    for (int i = 0; i < order; ++i) {
      EXPECT_NEAR(nodes[i], -std::cos((2 * i + 1) * std::numbers::pi / (2 * order)), 1e-15);
      EXPECT_EQ(nodes[i], -nodes[order - 1 - i]);
    }
  }
}

TEST(Matrix, IsTheKernelAtTargetNodeMinusSourceNode) {
  const Kernel kernel = skewed_kernel();
  const Offset d{2, -3, 1};
  const double width = 3.0 / 8;
  for (int p = min_order; p <= max_order; ++p) {
    const std::vector<double> t = chebyshev_nodes(p);
    const std::vector<double> matrix = Operators(kernel, 3, {p, 1e-3}).matrix(3, d);
    const int nodes = p * p * p;
    const auto gap = [&](int l, int m, int cells) {
      return t[l % p] * width / 2 - (cells + t[m % p] / 2) * width;
    };
    for (int m = 0; m < nodes; m += p <= 6 ? 1 : p * p + p + 1) {
      for (int l = 0; l < nodes; ++l) {
        const double expected =
            kernel(gap(l / p / p, m / p / p, d.x), gap(l / p, m / p, d.y), gap(l, m, d.z));
        ASSERT_NEAR(matrix[m * nodes + l], expected, 1e-14 * expected);
      }
    }
  }
}

class Dense : public DeviceTest {
 protected:
  template <class Real>
  static void expect_matches_matrices(const Operators& operators, int level, double bound) {
    const DenseOperators<Real> dense = operators.dense<Real>(level, device());
    const std::size_t entries = std::size_t{1} * dense.multipole_size * dense.local_size;
    std::vector<Real> values(entries);
    for (int index = 0; index < offset_count; ++index) {
      detail::copy_bytes(device(), values.data(), dense.matrices.get() + index * entries,
                         entries * sizeof(Real));
      const std::vector<double> matrix = operators.matrix(level, offset_at(index));
      for (std::size_t i = 0; i < entries; ++i) {
        ASSERT_NEAR(dense.factor * values[i], matrix[i], bound * std::abs(matrix[i]));
      }
    }
  }
};

TEST_P(Dense, HoldsEveryOffsetsMatrix) {
  // At order 6, doubles reach a GPU in more than one batch.
  expect_matches_matrices<double>(Operators(skewed_kernel(), 2, {6, 1e-3}), 4, 1e-15);
  expect_matches_matrices<float>(Operators(skewed_kernel(), 2, {3, 1e-3}), 4, 1e-7);
}

TEST_P(Dense, FitsAFloatAtAnyWidth) {
  for (const double root_width : {1e-200, 1e-30, 1e200}) {
    for (const Kernel& kernel : {Kernel::laplace(), Kernel::plummer(root_width)}) {
      expect_matches_matrices<float>(Operators(kernel, root_width, {2, 1e-3}), max_level, 1e-7);
    }
  }
}

TEST_P(Dense, IsSharedWhileInUseAndFreedAfter) {
  const auto allocator = std::make_shared<CountingAllocator>(device());
  const Operators operators(Kernel::laplace(), 1, {2, 1e-3});
  {
    const auto coarse = operators.dense<float>(2, device(allocator));
    const auto fine = operators.dense<float>(5, device(allocator));
    EXPECT_EQ(coarse.matrices, fine.matrices);
    EXPECT_EQ(fine.factor, 8 * coarse.factor);
    EXPECT_EQ(allocator->live_bytes, sizeof(float) * offset_count * 8 * 8);
    EXPECT_NE(operators.dense<float>(2, device()).matrices, coarse.matrices);
  }
  EXPECT_EQ(allocator->live_bytes, 0);
}

TEST_P(Dense, SurvivesAFailedAllocation) {
  const auto allocator = std::make_shared<CountingAllocator>(device());
  allocator->failing_call = 0;
  const Operators operators(Kernel::laplace(), 1, {2, 1e-3});
  EXPECT_THAT([&] { return operators.dense<double>(2, device(allocator)); },
              fails_with(ErrorCode::out_of_memory, "dense operators"));
  EXPECT_NE(operators.dense<double>(2, device(allocator)).matrices, nullptr);
}

FARFOLD_ON_EACH_DEVICE(Dense);

}  // namespace
}  // namespace farfold::test

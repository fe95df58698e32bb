#include <numeric>

#include "cpu/gemm.hpp"
#include "cpu/loops.hpp"
#include "kernels/fixture.hpp"

namespace farfold::test {
namespace {

using namespace detail::cpu;

class Product : public TargetTest {};

template <class T, class Real>
void add_plain_product(const Staircase<T>& matrix, const T* source, double scale, Real* target) {
  const T* weight = matrix.weights;
  for (const int depth : matrix.depths) {
    for (int a = depth - 1; a >= 0; --a) {
      for (int b = 0; b < line_size<T>; ++b, ++weight) {
        for (int i = 0; i < modes_in<T>; ++i) {
          target[b] += scale * mode_of(source[a], i) * mode_of(*weight, i);
        }
      }
    }
    target += line_size<T>;
  }
}

/// Targets come in reverse order, and have a line on either side that must stay as it is.
template <class T, class Real>
void check_product(const std::vector<int>& depths, int count) {
  SmallIntegers random;
  const Shift shift{.source = 3, .target = line_size<T>};
  const int width = (static_cast<int>(depths.size()) + 2) * line_size<T>;
  const auto weights = random.array<T>(std::reduce(depths.begin(), depths.end()) * line_size<T>);
  const auto sources = random.array<T>(count * depths[0] + shift.source);
  auto targets = random.array<Real>(count * width);
  std::vector<Real> expected = targets.to_host();

  const Staircase<T> matrix{depths, weights.data()};
  std::vector<ProductRow<T, Real>> rows;
  for (int r = 0; r < count; ++r) {
    const int first = (count - 1 - r) * width;
    rows.push_back({sources.data() + r * depths[0], targets.data() + first, Real(r + 2)});
    add_plain_product(matrix, rows[r].source + shift.source, std::is_same_v<T, Real> ? 1 : r + 2,
                      &expected[first + shift.target]);
  }
  loops<Real, T>().add_products(matrix, rows, shift);
  EXPECT_EQ(targets.to_host(), expected)
      << count << " rows, depths " << testing::PrintToString(depths);
}

template <class T, class Real>
void check_all_shapes() {
  const std::vector<std::vector<int>> shapes = {{1},
                                                {7, 7},
                                                {20, 9, 1},
                                                {33, 20, 20, 2},
                                                {9, 8, 7, 6, 5},
                                                {40, 40, 40, 40, 31, 17, 17, 3, 3, 1, 1}};
  for (const std::vector<int>& depths : shapes) {
    for (const int count : {0, 1, 5, 6, 7, 20}) check_product<T, Real>(depths, count);
  }
}

TEST_P(Product, EqualsPlainLoopsInThePlansPrecision) {
  check_all_shapes<float, float>();
  check_all_shapes<double, double>();
}

TEST_P(Product, EqualsPlainLoopsFromFloatToDouble) { check_all_shapes<float, double>(); }

TEST_P(Product, EqualsPlainLoopsInBfloat) {
  if (GetParam() <= HWY_AVX3 && !has_fast_bfloat()) GTEST_SKIP() << "not used on this CPU";
  check_all_shapes<BfloatPair, float>();
  check_all_shapes<BfloatPair, double>();
}

void check_gemm(int m, int n, int k) {
  SmallIntegers random;
  const int lda = k + 1;
  const int ldb = n + 2;
  const int ldc = n + 3;
  const auto a = random.array<double>(m * lda);
  const auto b = random.array<double>(k * ldb);
  auto c = random.array<double>(m * ldc);
  std::vector<double> expected = c.to_host();
  for (int i = 0; i < m; ++i) {
    for (int j = 0; j < n; ++j) {
      double& sum = expected[i * ldc + j];
      sum = 0;
      for (int p = 0; p < k; ++p) sum += a.data()[i * lda + p] * b.data()[p * ldb + j];
    }
  }
  gemm(m, n, k, a.data(), lda, b.data(), ldb, c.data(), ldc);
  EXPECT_EQ(c.to_host(), expected) << m << " x " << n << " x " << k;
}

TEST_P(Product, GemmEqualsPlainLoops) {
  for (const auto [m, n, k] : {std::array{0, 3, 3},
                               {3, 0, 3},
                               {3, 3, 0},
                               {1, 1, 1},
                               {7, 67, 5},
                               {200, 9, 3},
                               {5, 35, 400}}) {
    check_gemm(m, n, k);
  }
}

FARFOLD_ON_EVERY_TARGET(Product);

}  // namespace
}  // namespace farfold::test

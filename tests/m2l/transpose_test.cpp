// The one mapping from row-major operators to column-major BLAS.

#include <gmock/gmock.h>

#include <vector>

#include "m2l/dense/blas.hpp"
#include "m2l/variant.hpp"
#include "support/arrays.hpp"
#include "support/charges.hpp"
#include "support/devices.hpp"
#include "support/errors.hpp"

namespace farfold::test {
namespace {

using detail::GemvShape;
using detail::Layout;
using detail::RowMajor;

constexpr int nodes = 8;
constexpr int inputs = slot_count * nodes;

class Transpose : public DeviceTest {
 protected:
  /// Multiplies by a random operator whose padding holds NaN, alone and in a batch.
  template <class Real>
  static void expect_product(const RowMajor& stored, double bound) {
    Random random(1);
    Values a(stored.rows * stored.pitch, not_a_number);
    Values x(inputs);
    Values expected(nodes, 1);
    for (int m = 0; m < inputs; ++m) {
      x[m] = uniform(random);
      for (int l = 0; l < nodes; ++l) {
        double& entry = stored.layout == Layout::source_rows ? a[m * stored.pitch + l]
                                                             : a[l * stored.pitch + m];
        entry = uniform(random);
        expected[l] += entry * x[m];
      }
    }
    const GemvShape shape(stored, inputs, nodes);
    const auto blas = detail::make_blas<Real>(device());
    const auto matrix = copy_to(device(), converted<Real>(a));
    const auto vector = copy_to(device(), converted<Real>(x));
    auto alone = copy_to(device(), std::vector<Real>(nodes, 1));
    auto batched = copy_to(device(), std::vector<Real>(nodes, 1));

    const detail::Gemv<Real> product{matrix.data(), vector.data(), alone.data()};
    blas->gemv(shape, {&product, 1}, {});
    EXPECT_LT(relative_error(converted<double>(alone.to_host()), expected), bound);

    const auto operands = copy_to(device(), std::vector{matrix.data(), vector.data()});
    const auto results = copy_to(device(), std::vector{batched.data()});
    blas->gemv_batched(shape, {operands.data(), operands.data() + 1, results.data(), 1}, {});
    EXPECT_LT(relative_error(converted<double>(batched.to_host()), expected), bound);
  }
};

TEST_P(Transpose, BothLayoutsMultiplyWithAndWithoutPadding) {
  for (const int padding : {0, 3}) {
    for (const RowMajor& stored : {RowMajor{Layout::source_rows, inputs, nodes, nodes + padding},
                                   {Layout::target_rows, nodes, inputs, inputs + padding}}) {
      // sqrt(1728) units of rounding.
      expect_product<float>(stored, 5e-6);
      expect_product<double>(stored, 1e-14);
    }
  }
}

FARFOLD_ON_EACH_DEVICE(Transpose);

TEST(GemvShapes, DescribeTheStoredArrayAsColumnMajor) {
  const auto arguments = [](const RowMajor& stored) {
    const GemvShape shape(stored, inputs, nodes);
    return std::tuple(shape.transposed(), shape.m(), shape.n(), shape.lda());
  };
  EXPECT_EQ(arguments({Layout::source_rows, inputs, nodes, nodes + 3}),
            std::tuple(false, nodes, inputs, nodes + 3));
  EXPECT_EQ(arguments({Layout::target_rows, nodes, inputs, inputs + 3}),
            std::tuple(true, inputs, nodes, inputs + 3));
}

TEST(GemvShapes, RefuseTheClassicMistake) {
  // Transposed with m = N, n = 216 N and lda = N.
  const RowMajor mistake{Layout::target_rows, inputs, nodes, nodes};
  EXPECT_THAT([&] { return GemvShape(mistake, inputs, nodes); },
              fails_with(ErrorCode::invalid_argument, "reads 8 values and writes 1728"));
}

TEST(GemvShapes, RefuseAPitchThatIsTooShortOrTooLong) {
  for (const std::int64_t pitch : {std::int64_t{nodes}, std::int64_t{1} << 31}) {
    const RowMajor stored{Layout::target_rows, nodes, inputs, pitch};
    EXPECT_THAT([&] { return GemvShape(stored, inputs, nodes); },
                fails_with(ErrorCode::invalid_argument, "pitch of " + std::to_string(pitch)));
  }
}

}  // namespace
}  // namespace farfold::test

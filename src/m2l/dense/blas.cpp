#include "m2l/dense/blas.hpp"

#include <Eigen/Core>
#include <algorithm>
#include <limits>

#include "core/fail.hpp"
#if FARFOLD_WITH_CUDA
#include "m2l/dense/cublas.hpp"
#endif

namespace farfold::detail {
namespace {

/// Inputs are summed in panels of this many, since one long sum in float would lose the accuracy
/// that the tightest tolerance needs.
constexpr int panel_length = 512;

template <class Real>
void multiply(const GemvShape& shape, const Gemv<Real>& product) {
  using Matrix = Eigen::Matrix<Real, Eigen::Dynamic, Eigen::Dynamic>;
  using Vector = Eigen::Matrix<Real, Eigen::Dynamic, 1>;
  const Eigen::Map<const Matrix, Eigen::Unaligned, Eigen::OuterStride<>> a(
      product.a, shape.m(), shape.n(), Eigen::OuterStride<>(shape.lda()));
  const int inputs = shape.transposed() ? shape.m() : shape.n();
  Eigen::Map<Vector> y(product.y, shape.transposed() ? shape.n() : shape.m());
  for (int first = 0; first < inputs; first += panel_length) {
    const int length = std::min(panel_length, inputs - first);
    const Eigen::Map<const Vector> x(product.x + first, length);
    if (shape.transposed()) {
      y.noalias() += a.middleRows(first, length).transpose() * x;
    } else {
      y.noalias() += a.middleCols(first, length) * x;
    }
  }
}

/// Each product belongs to one thread, so its bits do not depend on their number.
template <class Real>
class EigenBlas final : public Blas<Real> {
 public:
  void gemv(const GemvShape& shape, std::span<const Gemv<Real>> products,
            Stream /*stream*/) override {
#pragma omp parallel for schedule(static) if (products.size() > 1)
    for (const Gemv<Real>& product : products) multiply(shape, product);
  }

  void gemv_batched(const GemvShape& shape, const ProductBatch<Real>& batch,
                    Stream /*stream*/) override {
#pragma omp parallel for schedule(static) if (batch.count > 1)
    for (int i = 0; i < batch.count; ++i) {
      multiply<Real>(shape, {batch.a[i], batch.x[i], batch.y[i]});
    }
  }
};

}  // namespace

GemvShape::GemvShape(const RowMajor& matrix, std::int64_t x_length, std::int64_t y_length)
    : transposed_(matrix.layout == Layout::target_rows),
      m_(static_cast<int>(matrix.columns)),
      n_(static_cast<int>(matrix.rows)),
      lda_(static_cast<int>(matrix.pitch)) {
  if (matrix.rows < 1 || matrix.columns < 1 || matrix.pitch < matrix.columns ||
      std::max(matrix.rows, matrix.pitch) > std::numeric_limits<int>::max()) {
    fail(ErrorCode::invalid_argument, "BLAS cannot take ", matrix.rows, " rows of ", matrix.columns,
         " columns with a pitch of ", matrix.pitch);
  }
  const int reads = transposed_ ? m_ : n_;
  const int writes = transposed_ ? n_ : m_;
  if (reads != x_length || writes != y_length) {
    fail(ErrorCode::invalid_argument, "an operator of ", matrix.rows, " rows, one a ",
         transposed_ ? "target" : "source", " node, reads ", reads, " values and writes ", writes,
         ", but x has ", x_length, " and y has ", y_length);
  }
}

template <class Real>
std::unique_ptr<Blas<Real>> make_blas([[maybe_unused]] const Device& device) {
#if FARFOLD_WITH_CUDA
  if (device.is_cuda()) return std::make_unique<Cublas<Real>>(device);
#endif
  return std::make_unique<EigenBlas<Real>>();
}

template std::unique_ptr<Blas<float>> make_blas(const Device&);
template std::unique_ptr<Blas<double>> make_blas(const Device&);

}  // namespace farfold::detail

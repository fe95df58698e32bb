#pragma once

// Matrix-vector products on either device, and the one place that maps row-major operators to
// column-major BLAS.

#include <cstdint>
#include <memory>
#include <span>

#include "farfold/device.hpp"

namespace farfold::detail {

/// What a row of a row-major operator belongs to.
enum class Layout {
  source_rows,  ///< [slot][source node][target node]
  target_rows,  ///< [target node][slot][source node]
};

/// A row-major array as it is stored.
struct RowMajor {
  Layout layout;
  std::int64_t rows;
  std::int64_t columns;
  /// Values from one row to the next.
  std::int64_t pitch;
};

/// The dimensions of y += operator * x as BLAS wants them, checked against the vectors.
///
/// To BLAS, R rows of C columns are a column-major C x R matrix, and m and n describe it so
/// whether or not it is transposed. With N nodes:
///
///   source_rows, 216 N x N:  not transposed, m = N,     n = 216 N, lda = pitch
///   target_rows, N x 216 N:  transposed,     m = 216 N, n = N,     lda = pitch
class GemvShape {
 public:
  /// @throws Error `invalid_argument` unless the product reads exactly `x_length` values and
  ///   writes exactly `y_length`.
  GemvShape(const RowMajor& matrix, std::int64_t x_length, std::int64_t y_length);

  [[nodiscard]] bool transposed() const noexcept { return transposed_; }
  [[nodiscard]] int m() const noexcept { return m_; }
  [[nodiscard]] int n() const noexcept { return n_; }
  [[nodiscard]] int lda() const noexcept { return lda_; }

 private:
  bool transposed_;
  int m_, n_, lda_;
};

/// The operands of one y += a * x.
template <class Real>
struct Gemv {
  const Real* a;
  const Real* x;
  Real* y;
};

/// The operands of `count` products, as arrays of pointers that are themselves on the device.
template <class Real>
struct ProductBatch {
  const Real* const* a;
  const Real* const* x;
  Real* const* y;
  int count;
};

/// The outputs of one call must not overlap. The device is current. Neither allocates nor waits.
template <class Real>
class Blas {
 public:
  virtual ~Blas() = default;

  /// One gemv a product.
  virtual void gemv(const GemvShape& shape, std::span<const Gemv<Real>> products,
                    Stream stream) = 0;
  /// One batched gemv.
  virtual void gemv_batched(const GemvShape& shape, const ProductBatch<Real>& batch,
                            Stream stream) = 0;
};

/// Eigen on the CPU, and cuBLAS, with a handle of its own, on CUDA.
template <class Real>
std::unique_ptr<Blas<Real>> make_blas(const Device& device);

}  // namespace farfold::detail

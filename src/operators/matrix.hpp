#pragma once

// The dense algebra of set-up. Products go through cpu::gemm: Eigen's would use only the baseline
// instruction set, and their rounding depends on the thread count.

#include <algorithm>
#include <array>
#include <cstddef>
#include <span>
#include <vector>

namespace farfold::detail {

/// A borrowed, row-major matrix.
struct MatrixView {
  const double* data;
  int rows;
  int columns;
  std::ptrdiff_t stride;

  const double* operator[](int row) const { return data + row * stride; }
  [[nodiscard]] std::span<const double> row(int index) const {
    return {(*this)[index], static_cast<std::size_t>(columns)};
  }
  [[nodiscard]] MatrixView row_range(int first, int count) const {
    return {(*this)[first], count, columns, stride};
  }
  [[nodiscard]] MatrixView column_range(int first, int count) const {
    return {data + first, rows, count, stride};
  }
  /// The leading block.
  [[nodiscard]] MatrixView corner(int height, int width) const {
    return {data, height, width, stride};
  }
};

/// An owned, row-major matrix that starts as zeros.
class Matrix {
 public:
  Matrix() = default;
  Matrix(int rows, int columns)
      : rows_(rows), columns_(columns), values_(static_cast<std::size_t>(rows) * columns) {}

  [[nodiscard]] int rows() const { return rows_; }
  [[nodiscard]] int columns() const { return columns_; }
  double* operator[](int row) { return values_.data() + std::ptrdiff_t{row} * columns_; }
  const double* operator[](int row) const { return view()[row]; }
  [[nodiscard]] std::span<const double> row(int index) const { return view().row(index); }
  [[nodiscard]] std::span<double> values() { return values_; }
  [[nodiscard]] std::span<const double> values() const { return values_; }

  [[nodiscard]] MatrixView view() const { return {values_.data(), rows_, columns_, columns_}; }
  operator MatrixView() const { return view(); }

 private:
  int rows_ = 0;
  int columns_ = 0;
  std::vector<double> values_;
};

/// Copies `from` to rows that lie `stride` apart.
template <class Real>
void copy_rows(MatrixView from, Real* to, std::ptrdiff_t stride) {
  for (int i = 0; i < from.rows; ++i) std::copy_n(from[i], from.columns, to + i * stride);
}

Matrix copied(MatrixView matrix);
Matrix transposed(MatrixView matrix);
Matrix product(MatrixView left, MatrixView right);
/// Writes the product to rows that lie `stride` apart.
void multiply(MatrixView left, MatrixView right, double* result, std::ptrdiff_t stride);

/// The lower triangular L with L L^T = `symmetric`, which is positive definite.
Matrix cholesky(const Matrix& symmetric);
/// The inverse of a lower triangular matrix, times `right`.
Matrix solve_lower(MatrixView lower, Matrix right);

/// to[i] += factor * from[i]
void add_scaled(double factor, std::span<const double> from, double* to);
/// to[i] += factors[i] * from[i]
void add_products(const double* factors, std::span<const double> from, double* to);
/// Replaces a with cosine * a + sine * b, and b with cosine * b - sine * a.
void rotate(double cosine, double sine, std::span<double> a, double* b);
/// `hadamard` down each column of eight rows. It may work in place.
void hadamard_rows(const std::array<const double*, 8>& from, const std::array<double*, 8>& to,
                   int columns, double scale);
/// Divides by `unit`, and zeroes what is then so small that it could only slow arithmetic down.
void normalise(std::span<double> values, double unit);
double dot(std::span<const double> a, const double* b);
inline double square_sum(std::span<const double> values) { return dot(values, values.data()); }
double largest_magnitude(std::span<const double> values);

}  // namespace farfold::detail

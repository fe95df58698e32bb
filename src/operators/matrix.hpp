#pragma once

// The dense algebra of set-up. Products go through cpu::gemm: Eigen's would use only the baseline
// instruction set, and their rounding depends on the thread count.

#include <algorithm>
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

/// The blocks along the diagonal of a matrix. They need not be square, and may be empty.
using BlockDiagonal = std::vector<Matrix>;

/// Copies `from` to rows that lie `stride` apart.
template <class Real>
void copy_rows(MatrixView from, Real* to, std::ptrdiff_t stride) {
  for (int i = 0; i < from.rows; ++i) std::copy_n(from[i], from.columns, to + i * stride);
}

Matrix copied(MatrixView matrix);
Matrix transposed(MatrixView matrix);
Matrix product(MatrixView left, MatrixView right);
Matrix product(const BlockDiagonal& left, MatrixView right);

/// to[i] += factor * from[i]
void add_scaled(double factor, std::span<const double> from, double* to);
double dot(std::span<const double> a, const double* b);
inline double square_sum(std::span<const double> values) { return dot(values, values.data()); }
double largest_magnitude(std::span<const double> values);

}  // namespace farfold::detail

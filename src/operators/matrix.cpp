#include "operators/matrix.hpp"

#include <algorithm>
#include <cmath>

#include "core/interrupt.hpp"
#include "cpu/gemm.hpp"
#include "farfold/p2p/vectors.hpp"

namespace farfold::detail {
namespace {

/// Writes the product to contiguous rows.
void multiply(MatrixView left, MatrixView right, double* result) {
  constexpr int band = 192;  // rows between two polls
  for (int first = 0; first < left.rows; first += band) {
    check_interrupt();
    cpu::gemm(std::min(band, left.rows - first), right.columns, left.columns, left[first],
              left.stride, right.data, right.stride, result + std::ptrdiff_t{first} * right.columns,
              right.columns);
  }
}

}  // namespace

Matrix copied(MatrixView matrix) {
  Matrix result(matrix.rows, matrix.columns);
  copy_rows(matrix, result[0], matrix.columns);
  return result;
}

Matrix transposed(MatrixView matrix) {
  constexpr int band = 16;  // rows read side by side, so that whole cache lines are written
  Matrix result(matrix.columns, matrix.rows);
  for (int first = 0; first < matrix.rows; first += band) {
    const int last = std::min(first + band, matrix.rows);
    for (int j = 0; j < matrix.columns; ++j) {
      for (int i = first; i < last; ++i) result[j][i] = matrix[i][j];
    }
  }
  return result;
}

Matrix product(MatrixView left, MatrixView right) {
  Matrix result(left.rows, right.columns);
  multiply(left, right, result[0]);
  return result;
}

Matrix product(const BlockDiagonal& left, MatrixView right) {
  int rows = 0;
  for (const Matrix& block : left) rows += block.rows();
  Matrix result(rows, right.columns);
  int row = 0;
  int column = 0;
  for (const Matrix& block : left) {
    multiply(block, right.row_range(column, block.columns()), result[row]);
    row += block.rows();
    column += block.columns();
  }
  return result;
}

void add_scaled(double factor, std::span<const double> from, double* to) {
  static const int widest = widest_vectors();
  with_vectors(widest, [=](auto) {
    const double* const values = from.data();
    const std::size_t size = from.size();
    const double scale = factor;
    double* const sums = to;
#pragma omp simd
    for (std::size_t i = 0; i < size; ++i) sums[i] += scale * values[i];
  });
}

double dot(std::span<const double> a, const double* b) {
  double sum = 0;
#pragma omp simd reduction(+ : sum)
  for (std::size_t i = 0; i < a.size(); ++i) sum += a[i] * b[i];
  return sum;
}

double largest_magnitude(std::span<const double> values) {
  const double* data = values.data();
  const std::size_t size = values.size();
  double largest = 0;
#pragma omp simd reduction(max : largest)
  for (std::size_t i = 0; i < size; ++i) {
    const double magnitude = std::abs(data[i]);
    largest = magnitude > largest ? magnitude : largest;
  }
  return largest;
}

}  // namespace farfold::detail

#include "operators/matrix.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "core/interrupt.hpp"
#include "cpu/gemm.hpp"
#include "farfold/p2p/vectors.hpp"

namespace farfold::detail {
namespace {

int widest() {
  static const int bytes = widest_vectors();
  return bytes;
}

/// Calls `step(i)` for 0 <= i < size, in the widest vectors.
template <class Step>
void for_each_value(std::size_t size, const Step& step) {
  with_vectors(widest(), [&](auto) {
    const Step own = step;
    const std::size_t count = size;
#pragma omp simd
    for (std::size_t i = 0; i < count; ++i) own(i);
  });
}

/// Folds the pairs (a[i], b[i]) into 0 by `step(sum, a, b)`, and sums into each other by
/// `merge(sum, other)`. Both take vectors and numbers. Several sums hide each step's latency.
template <class Step, class Merge>
double reduce_values(std::span<const double> a, const double* b, Step step, Merge merge) {
  double result = 0;
  with_vectors(widest(), [&](auto bytes) {
    constexpr std::size_t lanes = bytes / sizeof(double);
    using Vector [[gnu::vector_size(lanes * sizeof(double))]] = double;
    Vector sums[4] = {};
    const auto take = [&](Vector& sum, std::size_t i) {
      Vector x;
      Vector y;
      std::memcpy(&x, a.data() + i, sizeof x);
      std::memcpy(&y, b + i, sizeof y);
      step(sum, x, y);
    };
    std::size_t i = 0;
    for (; i + 4 * lanes <= a.size(); i += 4 * lanes) {
      for (int v = 0; v < 4; ++v) take(sums[v], i + v * lanes);
    }
    for (; i + lanes <= a.size(); i += lanes) take(sums[0], i);
    double rest = 0;
    for (; i < a.size(); ++i) step(rest, a[i], b[i]);
    merge(sums[2], sums[3]);
    merge(sums[1], sums[2]);
    merge(sums[0], sums[1]);
    double values[lanes];
    std::memcpy(values, &sums[0], sizeof values);
    for (std::size_t half = lanes / 2; half > 0; half /= 2) {
      for (std::size_t lane = 0; lane < half; ++lane) merge(values[lane], values[lane + half]);
    }
    merge(rest, values[0]);
    result = rest;
  });
  return result;
}

}  // namespace

void multiply(MatrixView left, MatrixView right, double* result, std::ptrdiff_t stride) {
  constexpr int band = 192;  // rows between two polls
  for (int first = 0; first < left.rows; first += band) {
    check_interrupt();
    cpu::gemm(std::min(band, left.rows - first), right.columns, left.columns, left[first],
              left.stride, right.data, right.stride, result + first * stride, stride);
  }
}

Matrix copied(MatrixView matrix) {
  Matrix result(matrix.rows, matrix.columns);
  copy_rows(matrix, result[0], matrix.columns);
  return result;
}

Matrix transposed(MatrixView matrix) {
  Matrix result(matrix.columns, matrix.rows);
  const std::ptrdiff_t stride = matrix.rows;
  double* const to = result[0];
  with_vectors(widest(), [=](auto) {
    constexpr int band = 8;  // rows read side by side, so that whole cache lines are written
    using Pair [[gnu::vector_size(16)]] = double;
    const int rows = matrix.rows / band * band;
    const int columns = matrix.columns / 2 * 2;
    for (int first = 0; first < rows; first += band) {
      for (int j = 0; j < columns; j += 2) {
        for (int i = first; i < first + band; i += 2) {
          Pair a;
          Pair b;
          std::memcpy(&a, matrix[i] + j, sizeof a);
          std::memcpy(&b, matrix[i + 1] + j, sizeof b);
          const Pair low = {a[0], b[0]};
          const Pair high = {a[1], b[1]};
          std::memcpy(to + j * stride + i, &low, sizeof low);
          std::memcpy(to + (j + 1) * stride + i, &high, sizeof high);
        }
      }
    }
    for (int i = 0; i < matrix.rows; ++i) {
      for (int j = i < rows ? columns : 0; j < matrix.columns; ++j)
        to[j * stride + i] = matrix[i][j];
    }
  });
  return result;
}

Matrix product(MatrixView left, MatrixView right) {
  Matrix result(left.rows, right.columns);
  multiply(left, right, result[0], right.columns);
  return result;
}

Matrix cholesky(const Matrix& symmetric) {
  constexpr double least_pivot = 1e-14;  // of its diagonal entry, in case rounding takes it lower
  Matrix lower(symmetric.rows(), symmetric.rows());
  for (int i = 0; i < lower.rows(); ++i) {
    check_interrupt();
    for (int j = 0; j <= i; ++j) {
      const double rest = symmetric[i][j] - dot(lower.row(i).first(j), lower[j]);
      lower[i][j] =
          j < i ? rest / lower[j][j] : std::sqrt(std::max(rest, least_pivot * symmetric[i][i]));
    }
  }
  return lower;
}

Matrix solve_lower(MatrixView lower, Matrix right) {
  constexpr int band = 12;  // rows that take all earlier ones in one product
  for (int first = 0; first < lower.rows; first += band) {
    const int count = std::min(band, lower.rows - first);
    const Matrix known = product(lower.row_range(first, count).column_range(0, first),
                                 right.view().row_range(0, first));
    add_scaled(-1, known.values(), right[first]);
    for (int i = first; i < first + count; ++i) {
      for (int j = first; j < i; ++j) add_scaled(-lower[i][j], right.row(j), right[i]);
      for_each_value(right.columns(),
                     [row = right[i], inverse = 1 / lower[i][i]](auto k) { row[k] *= inverse; });
    }
  }
  return right;
}

void add_scaled(double factor, std::span<const double> from, double* to) {
  for_each_value(from.size(), [=](auto i) { to[i] += factor * from[i]; });
}

void add_products(const double* factors, std::span<const double> from, double* to) {
  for_each_value(from.size(), [=](auto i) { to[i] += factors[i] * from[i]; });
}

void rotate(double cosine, double sine, std::span<double> a, double* b) {
  for_each_value(a.size(), [=](auto i) {
    const double first = a[i];
    a[i] = cosine * first + sine * b[i];
    b[i] = cosine * b[i] - sine * first;
  });
}

// Spelt out, because compilers do not vectorise across the columns through `hadamard`'s loops.
void hadamard_rows(const std::array<const double*, 8>& from, const std::array<double*, 8>& to,
                   int columns, double scale) {
  with_vectors(widest(), [&](auto) {
    const int size = columns;
    const double factor = scale;
    const std::array<const double*, 8> in = from;
    const std::array<double*, 8> out = to;
#pragma omp simd
    for (int j = 0; j < size; ++j) {
      const double z0 = in[0][j] + in[1][j];
      const double z1 = in[0][j] - in[1][j];
      const double z2 = in[2][j] + in[3][j];
      const double z3 = in[2][j] - in[3][j];
      const double z4 = in[4][j] + in[5][j];
      const double z5 = in[4][j] - in[5][j];
      const double z6 = in[6][j] + in[7][j];
      const double z7 = in[6][j] - in[7][j];
      out[0][j] = factor * ((z0 + z2) + (z4 + z6));
      out[1][j] = factor * ((z1 + z3) + (z5 + z7));
      out[2][j] = factor * ((z0 - z2) + (z4 - z6));
      out[3][j] = factor * ((z1 - z3) + (z5 - z7));
      out[4][j] = factor * ((z0 + z2) - (z4 + z6));
      out[5][j] = factor * ((z1 + z3) - (z5 + z7));
      out[6][j] = factor * ((z0 - z2) - (z4 - z6));
      out[7][j] = factor * ((z1 - z3) - (z5 - z7));
    }
  });
}

void normalise(std::span<double> values, double unit) {
  constexpr double negligible = 1e-100;
  for_each_value(values.size(), [=, inverse = 1 / unit](auto i) {
    const double scaled = values[i] * inverse;
    values[i] = std::abs(scaled) < negligible ? 0 : scaled;
  });
}

double dot(std::span<const double> a, const double* b) {
  return reduce_values(
      a, b, [](auto& sum, const auto& x, const auto& y) { sum += x * y; },
      [](auto& sum, const auto& other) { sum += other; });
}

double largest_magnitude(std::span<const double> values) {
  const auto raise = [](auto& largest, const auto& x) { largest = x > largest ? x : largest; };
  const auto step = [=](auto& largest, const auto& x, const auto&) {
    raise(largest, x);
    raise(largest, -x);
  };
  return reduce_values(values, values.data(), step, raise);
}

}  // namespace farfold::detail

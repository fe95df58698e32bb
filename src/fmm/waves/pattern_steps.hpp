#pragma once

// The steps of `sweep` from patterns to patterns.

#include <cstdint>

#include "farfold/p2p/number.hpp"
#include "fmm/waves/pattern.hpp"
#include "folding.hpp"

namespace farfold::detail {

/// A GPU's lane runs a step on single numbers.
template <class Step>
struct OnLanes : Step {
  FARFOLD_STAGE void operator()(std::int64_t row, int lane, int width) const {
    Step::template run<Number<double>>(row, lane, width);
  }
};

/// `hadamard` of patterns, which may be in place. A row is [pattern][block].
struct MirrorPatterns {
  static constexpr int lanes = direction_block;

  Patterns from, to;
  bool add = false;

  template <class N>
  FARFOLD_STAGE void run(std::int64_t row, int lane, int width) const {
    const std::int64_t pattern = row / to.blocks();
    const int first = static_cast<int>(row % to.blocks()) * direction_block;
    for (int d = first + lane; d < first + direction_block; d += width * N::lanes) {
      Phasor<N> values[8];
      FARFOLD_UNROLL_INNERMOST
      for (int j = 0; j < 8; ++j) values[j] = from.read<N>(pattern, j, d);
      hadamard(values);
      FARFOLD_UNROLL_INNERMOST
      for (int j = 0; j < 8; ++j) to.write(pattern, j, d, values[j], add);
    }
  }
};

/// A pattern times the mirror image of a factor.
struct alignas(8) PatternTerm {
  std::int32_t pattern;
  std::int16_t factor, mirror;
};

/// Sums terms into `count` patterns, which translates or shifts them. A row is [block][pattern].
struct CombinePatterns {
  static constexpr int lanes = 8 * direction_block;

  Patterns from, factors, to;
  std::int64_t count;
  const std::int64_t* offsets;  ///< [pattern + 1]: where its terms begin
  const PatternTerm* terms;
  /// Only the terms between these count. `from` begins with pattern `first_pattern`.
  std::int64_t first_term, end_term, first_pattern;
  bool add;

  template <class N>
  FARFOLD_STAGE void run(std::int64_t row, int lane, int width) const {
    constexpr int held = N::lanes == 1 ? 1 : 4;
    const std::int64_t pattern = row % count;
    const int first = static_cast<int>(row / count) * direction_block;
    const std::int64_t begin = offsets[pattern] < first_term ? first_term : offsets[pattern];
    const std::int64_t end = offsets[pattern + 1] < end_term ? offsets[pattern + 1] : end_term;
    for (int item = lane; item < lanes; item += width * held * N::lanes) {
      const int mirror = item / direction_block;
      const int d = first + item % direction_block;
      Phasor<N> sums[held];
      FARFOLD_UNROLL_INNERMOST
      for (Phasor<N>& sum : sums) sum = {0, 0};
      FARFOLD_UNROLL_TWICE
      for (std::int64_t index = begin; index < end; ++index) {
        const PatternTerm term = terms[index];
        FARFOLD_UNROLL_INNERMOST
        for (int i = 0; i < held; ++i) {
          sums[i].add(from.read<N>(term.pattern - first_pattern, mirror, d + i * N::lanes),
                      factors.read<N>(term.factor, mirror ^ term.mirror, d + i * N::lanes));
        }
      }
      FARFOLD_UNROLL_INNERMOST
      for (int i = 0; i < held; ++i) to.write(pattern, mirror, d + i * N::lanes, sums[i], add);
    }
  }
};

/// A row-major matrix for each plane of each pattern.
struct PlaneMatrices {
  double* first;
  std::int64_t pattern_step;  ///< 0 for matrices that all patterns share
  std::int64_t plane_step;

  [[nodiscard]] FARFOLD_HOST_DEVICE double* at(std::int64_t plane) const {
    return first + plane / pattern_planes * pattern_step + plane % pattern_planes * plane_step;
  }
};

/// product = left * right, which resamples one angle. The sizes are at least 8. A row is
/// [pattern][plane][strip of the product's rows].
struct MultiplyPlanes {
  static constexpr int lanes = 16;
  static constexpr int strip = 8;

  PlaneMatrices left, right, product;
  int rows, inner, columns;

  [[nodiscard]] FARFOLD_HOST_DEVICE int strips() const { return ceil_div(rows, strip); }

  /// The last strip and the last vector step back to stay inside.
  template <class N>
  FARFOLD_STAGE void run(std::int64_t row, int lane, int width) const {
    const std::int64_t plane = row / strips();
    const int own = static_cast<int>(row % strips()) * strip;
    const int first = own + strip > rows ? rows - strip : own;
    const double* const a = left.at(plane) + first * inner;
    const double* const b = right.at(plane);
    double* const c = product.at(plane) + first * columns;
    for (int next = lane; next < columns; next += width * N::lanes) {
      const int column = next + N::lanes > columns ? columns - N::lanes : next;
      N sums[strip];
      FARFOLD_UNROLL_INNERMOST
      for (N& sum : sums) sum = 0;
      for (int k = 0; k < inner; ++k) {
        const N value = load<N>(b + k * columns + column);
        FARFOLD_UNROLL_INNERMOST
        for (int i = 0; i < strip; ++i) sums[i] += value * a[i * inner + k];
      }
      FARFOLD_UNROLL_INNERMOST
      for (int i = 0; i < strip; ++i) {
        if (first + i >= own) store(sums[i], c + i * columns + column);
      }
    }
  }
};

/// A translation's direction, and where the coefficients of its series begin.
struct WaveSeries {
  double direction[3];
  std::int64_t first;
};

/// Sums the series of translations, times the quadrature's weights. A row is
/// [translation][mirror below 4][block], and has the opposite directions too.
struct TabulateTranslations {
  static constexpr int lanes = direction_block;

  Directions directions;
  const WaveSeries* series;
  const double* coefficients;  ///< [l][real or imaginary part]
  int degree;
  Patterns to;

  template <class N>
  FARFOLD_STAGE void run(std::int64_t row, int lane, int width) const {
    const std::int64_t pattern = row / to.blocks() / 4;
    const int mirror = static_cast<int>(row / to.blocks() % 4);
    const int first = static_cast<int>(row % to.blocks()) * direction_block;
    const WaveSeries own = series[pattern];
    const double* const terms = coefficients + 2 * own.first;
    for (int d = first + lane; d < first + direction_block; d += width * N::lanes) {
      N x = 0;
      FARFOLD_UNROLL_INNERMOST
      for (int axis = 0; axis < 3; ++axis) {
        const double step = (mirror << axis & 4) != 0 ? -own.direction[axis] : own.direction[axis];
        x += load<N>(directions.along[axis] + d) * step;
      }
      Phasor<N> sums{0, 0};
      Phasor<N> alternating{0, 0};
      N before = 0;
      N legendre = load<N>(directions.weights + d);
      for (int l = 0; l <= degree; ++l) {
        const Phasor<N> coefficient{terms[2 * l], terms[2 * l + 1]};
        sums.add(coefficient, legendre);
        alternating.add(coefficient, l % 2 == 0 ? legendre : -legendre);
        const N product = x * legendre;
        const N next = product + (product - before) * (l / (l + 1.0));
        before = legendre;
        legendre = next;
      }
      to.write(pattern, mirror, d, sums);
      to.write(pattern, mirror ^ 7, d, alternating);
    }
  }
};

}  // namespace farfold::detail

#pragma once

// The steps of `sweep` between points and patterns. A plane wave is a product of one for each axis,
// and its parity classes are products of their cosines and sines. So one direction serves eight.

#include <cstdint>
#include <type_traits>

#include "farfold/p2p/elementary.hpp"
#include "fmm/waves/pattern.hpp"
#include "folding.hpp"
#include "point_values.hpp"
#include "tree/root_cube.hpp"

namespace farfold::detail {

/// Consecutive points of one cell.
struct WavePiece {
  std::int32_t first_point, points;
  std::int32_t pattern;
};

inline constexpr int most_piece_points = 256;

/// cos(k s x) and sin(k s x) along one axis, and their derivatives by x. They are real unless the
/// wave is `damped`.
template <class N, bool damped>
struct AxisWave {
  using Factor = std::conditional_t<damped, Phasor<N>, N>;

  Factor terms[3][2];  ///< [derivative][parity]

  FARFOLD_STAGE AxisWave(const double (&k)[2], const N& s, const N& x) {
    const N phase = k[0] * s * x;
    Factor slope;
    if constexpr (damped) {
      const N rising = 0.5 * exp(k[1] * s * x);
      const N falling = 0.25 / rising;
      terms[0][0] = {cos(phase) * (rising + falling), sin(phase) * (falling - rising)};
      terms[0][1] = {sin(phase) * (rising + falling), cos(phase) * (rising - falling)};
      slope = {k[0] * s, k[1] * s};
    } else {
      terms[0][0] = cos(phase);
      terms[0][1] = sin(phase);
      slope = k[0] * s;
    }
    FARFOLD_UNROLL_INNERMOST
    for (int d = 1; d < 3; ++d) {
      terms[d][0] = -(terms[d - 1][1] * slope);
      terms[d][1] = terms[d - 1][0] * slope;
    }
  }
};

/// What both steps know of the points of one level.
struct WavePoints {
  double k[2];
  /// -1 for the transpose, which takes and gives the conjugates.
  double conjugation;
  Directions directions;
  RootCube root;
  int level;
  double half_width;
  PointArray points;
  const WavePiece* pieces;

  /// From its cell's centre.
  [[nodiscard]] FARFOLD_STAGE double offset(std::int32_t point, int axis) const {
    return root.place(points[point], level, axis) * half_width;
  }
};

FARFOLD_HOST_DEVICE constexpr int odd_axes_of(int parity) {
  return (parity >> 2) + (parity >> 1 & 1) + (parity & 1);
}

/// Overwrites a pattern for each piece with the values that its points radiate. A row is
/// [piece][block].
template <bool damped, bool dipoles>
struct RadiateWaves {
  static constexpr int lanes = direction_block;

  WavePoints at;
  SourceValues values;
  Patterns to;

  template <class N>
  FARFOLD_STAGE void run(std::int64_t row, int lane, int width) const {
    const std::int64_t pattern = row / to.blocks();
    const WavePiece piece = at.pieces[pattern];
    const int first = static_cast<int>(row % to.blocks()) * direction_block;
    const Point anchor = at.points[piece.first_point];
    Point place;
    FARFOLD_UNROLL_INNERMOST
    for (int axis = 0; axis < 3; ++axis) place[axis] = at.offset(piece.first_point, axis);
    for (int d = first + lane; d < first + direction_block; d += width * N::lanes) {
      const N s[3] = {load<N>(at.directions.along[0] + d), load<N>(at.directions.along[1] + d),
                      load<N>(at.directions.along[2] + d)};
      Phasor<N> sums[8];
      FARFOLD_UNROLL_INNERMOST
      for (Phasor<N>& sum : sums) sum = {0, 0};
      const int points = d < at.directions.nodes * at.directions.nodes ? piece.points : 0;
      for (std::int32_t point = piece.first_point; point < piece.first_point + points; ++point) {
        const auto along = [&](int axis) {
          return AxisWave<N, damped>(
              at.k, s[axis], at.points.coordinate(point, axis) - anchor[axis] + place[axis]);
        };
        add_point(point, along(0), along(1), along(2), sums);
      }
      FARFOLD_UNROLL_INNERMOST
      for (int j = 0; j < 8; ++j) sums[j] = sums[j].turned(-odd_axes_of(j));
      hadamard(sums);
      FARFOLD_UNROLL_INNERMOST
      for (int j = 0; j < 8; ++j) to.write(pattern, j, d, sums[j]);
    }
  }

 private:
  template <class N, class Wave>
  FARFOLD_STAGE void add_point(std::int32_t point, const Wave& x, const Wave& y, const Wave& z,
                               Phasor<N> (&sums)[8]) const {
    const auto input = [&](const ValueArray& array, int axis) {
      return Phasor<N>{array.read(point, 0, axis), at.conjugation * array.read(point, 1, axis)};
    };
    const Phasor<N> charge = input(values.charges, 0);
    FARFOLD_UNROLL_INNERMOST
    for (int c = 0; c < 2; ++c) {
      Phasor<N> line = charge * z.terms[0][c];
      if constexpr (dipoles) line.add(input(values.dipoles, 2), z.terms[1][c]);
      FARFOLD_UNROLL_INNERMOST
      for (int b = 0; b < 2; ++b) {
        Phasor<N> plane = line * y.terms[0][b];
        if constexpr (dipoles) plane.add(input(values.dipoles, 1) * z.terms[0][c], y.terms[1][b]);
        FARFOLD_UNROLL_INNERMOST
        for (int a = 0; a < 2; ++a) {
          Phasor<N>& sum = sums[4 * a + 2 * b + c];
          sum.add(plane, x.terms[0][a]);
          if constexpr (dipoles)
            sum.add(input(values.dipoles, 0) * z.terms[0][c] * y.terms[0][b], x.terms[1][a]);
        }
      }
    }
  }
};

/// Adds to the fields of the pieces' points what arrives at their cells. The patterns hold
/// `hadamard` of their values. A row is [piece][part].
template <bool damped, int derivatives>
struct ReceiveWaves {
  static constexpr int lanes = 32;
  static constexpr int parts = most_piece_points / lanes;

  WavePoints at;
  Patterns from;
  FieldValues fields;

  template <class N>
  FARFOLD_STAGE void run(std::int64_t row, int lane, int width) const {
    const WavePiece piece = at.pieces[row / parts];
    const int begin = static_cast<int>(row % parts) * lanes;
    const int end = begin + lanes < piece.points ? begin + lanes : piece.points;
    for (int first = begin + lane; first < end; first += width * N::lanes) {
      const int count = end - first < N::lanes ? end - first : N::lanes;
      N offsets[3];
      FARFOLD_UNROLL_INNERMOST
      for (int axis = 0; axis < 3; ++axis) {
        double each[N::lanes] = {};
        for (int i = 0; i < count; ++i) each[i] = at.offset(piece.first_point + first + i, axis);
        offsets[axis] = load<N>(each);
      }
      Phasor<N> sums[values];
      FARFOLD_UNROLL_INNERMOST
      for (Phasor<N>& sum : sums) sum = {0, 0};
      for (int theta = 0; theta < at.directions.nodes; ++theta) {
        add_circle(piece.pattern, theta * at.directions.nodes, offsets, sums);
      }
      for (int i = 0; i < count; ++i) write(piece.first_point + first + i, sums, i);
    }
  }

 private:
  static constexpr int values = field_values(derivatives);
  static constexpr int orders = derivatives + 1;

  /// Where `DirectJob::fields` has the derivative of these orders along x, y and z.
  FARFOLD_HOST_DEVICE static constexpr int place_of(int a, int b, int c) {
    if (a + b + c < 2) return a + 2 * b + 3 * c;
    return second_derivative(a > 0 ? 0 : b > 0 ? 1 : 2, c > 0 ? 2 : b > 0 ? 1 : 0);
  }

  /// The directions from `first` on that have one theta, and so one wave along z.
  template <class N>
  FARFOLD_STAGE void add_circle(std::int32_t pattern, int first, const N (&offsets)[3],
                                Phasor<N> (&sums)[values]) const {
    using Wave = AxisWave<N, damped>;
    Phasor<N> circle[orders * orders][2];  // [derivatives along x and y][parity in z]
    FARFOLD_UNROLL_INNERMOST
    for (int i = 0; i < orders * orders; ++i) circle[i][0] = circle[i][1] = {0, 0};
    for (int d = first; d < first + at.directions.nodes; ++d) {
      const Wave x(at.k, at.directions.along[0][d], offsets[0]);
      const Wave y(at.k, at.directions.along[1][d], offsets[1]);
      const auto arriving = [&](int parity) {
        const double* const real = from.at(pattern, parity) + d;
        return Phasor<N>{real[0], real[from.directions]}.turned(odd_axes_of(parity));
      };
      FARFOLD_UNROLL_INNERMOST
      for (int j = 0; j < 4; ++j) {
        FARFOLD_UNROLL_INNERMOST
        for (int a = 0; a < orders; ++a) {
          Phasor<N> line = arriving(j) * x.terms[a][0];
          line.add(arriving(4 + j), x.terms[a][1]);
          FARFOLD_UNROLL_INNERMOST
          for (int b = 0; b < orders; ++b) {
            if (a + b < orders) circle[a * orders + b][j & 1].add(line, y.terms[b][j >> 1]);
          }
        }
      }
    }
    const Wave z(at.k, at.directions.along[2][first], offsets[2]);
    FARFOLD_UNROLL_INNERMOST
    for (int i = 0; i < orders * orders; ++i) {
      FARFOLD_UNROLL_INNERMOST
      for (int c = 0; c < orders; ++c) {
        if (i / orders + i % orders + c >= orders) continue;
        Phasor<N>& sum = sums[place_of(i / orders, i % orders, c)];
        sum.add(circle[i][0], z.terms[c][0]);
        sum.add(circle[i][1], z.terms[c][1]);
      }
    }
  }

  template <class N>
  FARFOLD_STAGE void write(std::int32_t point, const Phasor<N> (&sums)[values], int lane) const {
    double real[values];
    double imaginary[values];
    FARFOLD_UNROLL_INNERMOST
    for (int i = 0; i < values; ++i) {
      real[i] = sums[i].re[lane];
      imaginary[i] = at.conjugation * sums[i].im[lane];
    }
    write_field(fields, point, 0, 0, real);
    write_field(fields, point, 1, 0, imaginary);
  }
};

}  // namespace farfold::detail

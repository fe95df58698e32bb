#pragma once

// A pattern holds a complex value for each direction of a grid on the sphere, as
// [mirror][real or imaginary part][direction of the first octant]. A mirror is a mask of the axes
// that it negates, with x = 4, y = 2 and z = 1. In place of its values, a pattern may hold its
// parity classes, from which `hadamard` gives them.

#include <cstdint>

#include "core/arithmetic.hpp"
#include "team.hpp"

namespace farfold::detail {

/// Steps take the directions in blocks of so many.
inline constexpr int direction_block = 32;
inline constexpr int pattern_planes = 16;

template <class N>
struct Phasor {
  N re, im;

  FARFOLD_STAGE friend Phasor operator+(const Phasor& a, const Phasor& b) {
    return {a.re + b.re, a.im + b.im};
  }
  FARFOLD_STAGE friend Phasor operator-(const Phasor& a, const Phasor& b) {
    return {a.re - b.re, a.im - b.im};
  }
  FARFOLD_STAGE Phasor operator-() const { return {-re, -im}; }
  FARFOLD_STAGE friend Phasor operator*(const Phasor& a, const N& b) {
    return {a.re * b, a.im * b};
  }
  FARFOLD_STAGE friend Phasor operator*(const Phasor& a, const Phasor& b) {
    return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
  }

  /// Adds a product, in as few multiply-adds as it has.
  FARFOLD_STAGE void add(const Phasor& a, const N& b) {
    re += a.re * b;
    im += a.im * b;
  }
  FARFOLD_STAGE void add(const Phasor& a, const Phasor& b) {
    re = re + a.re * b.re - a.im * b.im;
    im = im + a.re * b.im + a.im * b.re;
  }

  /// Times i to this power.
  [[nodiscard]] FARFOLD_STAGE Phasor turned(int quarters) const {
    const Phasor once = (quarters & 1) != 0 ? Phasor{-im, re} : *this;
    return (quarters & 2) != 0 ? -once : once;
  }
};

/// Some patterns of one grid.
struct Patterns {
  double* first;
  int directions;  ///< of a plane, padded to whole blocks

  [[nodiscard]] FARFOLD_HOST_DEVICE int blocks() const { return directions / direction_block; }
  [[nodiscard]] FARFOLD_HOST_DEVICE double* at(std::int64_t pattern, int mirror = 0) const {
    return first + (pattern * pattern_planes + 2 * mirror) * directions;
  }
  /// With `pattern` as the first.
  [[nodiscard]] Patterns from(std::int64_t pattern) const { return {at(pattern), directions}; }

  template <class N>
  [[nodiscard]] FARFOLD_STAGE Phasor<N> read(std::int64_t pattern, int mirror,
                                             int direction) const {
    const double* const real = at(pattern, mirror) + direction;
    return {load<N>(real), load<N>(real + directions)};
  }

  template <class N>
  FARFOLD_STAGE void write(std::int64_t pattern, int mirror, int direction, const Phasor<N>& value,
                           bool add = false) const {
    const Phasor<N> sum = add ? value + read<N>(pattern, mirror, direction) : value;
    double* const real = at(pattern, mirror) + direction;
    store(sum.re, real);
    store(sum.im, real + directions);
  }
};

/// The directions of the first octant, as [theta][phi]. The padding has zeros.
struct Directions {
  int nodes;
  const double* along[3];  ///< [axis][direction]
  const double* weights;
};

/// The directions of a plane with so many nodes in each angle.
inline int padded_directions(int nodes) { return round_up(nodes * nodes, direction_block); }

}  // namespace farfold::detail

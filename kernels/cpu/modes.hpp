#pragma once

// The steps between the change of basis and the products. They work on rows of modes that are
// aligned to a line, and whose `width` is a whole number of lines.

#include <cstdint>
#include <span>

#include "cpu/formats.hpp"

namespace farfold::detail::cpu {

/// The eight rows of one family, or some of them.
template <class T>
struct FamilyRows {
  T* first;
  std::int64_t stride;
  int width;
  int count = 8;

  [[nodiscard]] T* operator[](int row) const { return first + row * stride; }
  [[nodiscard]] FamilyRows slice(int row, int rows) const {
    return {(*this)[row], stride, width, rows};
  }
};

enum class Direction { to_classes, to_octants };

/// The sibling transform of `fold`, in place. `signs` is [octant][mode], and multiplies the side of
/// the octants.
template <class Real>
void transform_siblings(const FamilyRows<Real>& rows, const Real* signs, Direction direction);

/// The power of two that brings the rows' largest value near 1. It and its inverse are normal
/// numbers, whatever the values.
template <class Real>
Real find_unit(const FamilyRows<Real>& rows);

/// Sets `to` to the leading modes of `from`, over `unit`. `from` must have all the modes that
/// `to` has room for.
template <class T, class Real>
void shorten(const FamilyRows<Real>& from, Real unit, const FamilyRows<T>& to);

/// A source family's row, and what to multiply it by.
struct Neighbour {
  std::int32_t row;
  float factor;
};

/// The inputs of the terms of one set of axes, for some target families.
template <class T>
struct NeighbourSums {
  /// Neighbours a family: 2, 4 or 8.
  int count;
  /// [family][s]
  std::span<const Neighbour> neighbours;
  const T* sources;
  int source_stride;
  /// [m][family][mode]: becomes the sum over s of (-1)^(s . m) times neighbour s.
  T* sums;
  int width;
};

template <class T>
void sum_neighbours(const NeighbourSums<T>& job);

}  // namespace farfold::detail::cpu

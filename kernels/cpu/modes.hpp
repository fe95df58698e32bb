#pragma once

// The steps between the change of basis and the products. They work on rows of modes that are
// aligned to a line, and whose `width` is a whole number of lines.

#include <cstdint>
#include <span>

#include "cpu/tiles.hpp"

namespace farfold::detail::cpu {

/// The eight rows of one family.
template <class T>
struct FamilyRows {
  T* first;
  std::int64_t stride;
  int width;

  [[nodiscard]] T* operator[](int row) const { return first + row * stride; }
};

enum class Direction { to_classes, to_octants };

/// The sibling transform of `fold`, in place. `signs` is [octant][mode], and multiplies the side of
/// the octants.
void transform_siblings(const FamilyRows<float>& rows, const float* signs, Direction direction);
void transform_siblings(const FamilyRows<double>& rows, const double* signs, Direction direction);

/// Rounds the first `count` rows to float, over a power of two that brings the largest value near
/// 1. Returns that power, which is finite and normal whatever the values.
double shorten(const FamilyRows<const double>& from, int count, const FamilyRows<float>& to);

/// A source family's row, and what to multiply it by.
template <class T>
struct Neighbour {
  std::int32_t row;
  T factor;
};

/// The inputs of the terms of one set of axes, for some target families.
template <class T>
struct NeighbourSums {
  /// Neighbours a family: 2, 4 or 8.
  int count;
  /// [family][s]
  std::span<const Neighbour<T>> neighbours;
  const T* sources;
  int source_stride;
  /// [family][m][mode]: becomes the sum over s of (-1)^(s . m) times neighbour s.
  T* sums;
  int width;
};

void sum_neighbours(const NeighbourSums<float>& job);
void sum_neighbours(const NeighbourSums<double>& job);

}  // namespace farfold::detail::cpu

#pragma once

// The vector loops of the compressed methods. Their rows of modes are aligned to a line, and a
// `width` is a whole number of lines.

#include <cstdint>
#include <span>
#include <tuple>

#include "cpu/basis.hpp"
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

/// A matrix [source mode][target mode] without its weak corner. It is cut into strips of one line
/// of columns, and a strip keeps only its leading rows. A row of `BfloatPair` holds two modes.
template <class T>
struct Staircase {
  /// [strip]: the rows kept. They are positive and never rise.
  std::span<const int> depths;
  /// [strip][row, from the last to the first][column], aligned to a line. Sums run in that order,
  /// from small terms to large, which keeps their rounding near that of one term.
  const T* weights;
};

template <class T, class Real>
struct ProductRow {
  const T* source;
  Real* target;  ///< aligned to a line
  Real scale;    ///< applies unless `T` is `Real`
};

template <class T, class Real>
using ProductRows = std::span<const ProductRow<T, Real>>;

/// Moves every row by so many values, so that one list of rows serves several matrices.
struct Shift {
  std::int64_t source = 0;
  std::int64_t target = 0;  ///< a whole number of lines
};

/// For a plan in `Real`, and modes in the format `T`, which is no longer.
template <class Real, class T>
struct Loops {
  /// Sets each row's output, or adds to it. `work` is aligned to a line and has `slots.bytes()`. A
  /// row's result does not depend on the other rows.
  void (*change_basis)(BasisChange<Real> change, BasisRows<Real> rows, bool add, std::byte* work);
  /// The sibling transform of `fold`, in place. `signs` is [octant][mode], and multiplies the side
  /// of the octants.
  void (*transform_siblings)(FamilyRows<Real> rows, const Real* signs, Direction direction);
  /// The power of two that brings the rows' largest value near 1. It and its inverse are normal
  /// numbers, whatever the values.
  Real (*find_unit)(FamilyRows<Real> rows);
  /// Sets `to` to the leading modes of `from`, over `unit`. `from` must have all the modes that
  /// `to` has room for. Null if `T` is `Real`.
  void (*shorten)(FamilyRows<Real> from, Real unit, FamilyRows<T> to);
  void (*sum_neighbours)(NeighbourSums<T> job);
  /// Adds source * matrix to each row's target, as far as the strips reach. A row's result does not
  /// depend on the other rows.
  void (*add_products)(Staircase<T> matrix, ProductRows<T, Real> rows, Shift shift);
};

/// Highway 1.0 dispatches no templates, so each instruction set exports all their instances.
using LoopTables =
    std::tuple<Loops<double, double>, Loops<double, float>, Loops<double, BfloatPair>,
               Loops<float, float>, Loops<float, BfloatPair>>;
const LoopTables& loop_tables();

/// Those of the best instruction set that this CPU has.
template <class Real, class T = Real>
const Loops<Real, T>& loops() {
  return std::get<Loops<Real, T>>(loop_tables());
}

/// Whether `add_products` may be called with `BfloatPair`, and then is twice as fast as with float.
bool has_fast_bfloat();

}  // namespace farfold::detail::cpu

#pragma once

// Products of scattered rows of modes with one operator.

#include <cstdint>
#include <span>

#include "cpu/formats.hpp"

namespace farfold::detail::cpu {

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

/// Adds source * matrix to each row's target, as far as the strips reach. A row's result does not
/// depend on the other rows. `T` is no longer than `Real`.
template <class T, class Real>
void add_products(const Staircase<T>& matrix, ProductRows<T, Real> rows, Shift shift = {});

/// Whether `add_products` may be called with `BfloatPair`, and then is twice as fast as with float.
bool has_fast_bfloat();

}  // namespace farfold::detail::cpu

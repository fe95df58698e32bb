#pragma once

// Products of scattered rows of modes with one operator.

#include <cstdint>
#include <span>

#include "cpu/tiles.hpp"

namespace farfold::detail::cpu {

/// A matrix [source mode][target mode] without its weak corner. It is cut into strips of one line
/// of columns, and a strip keeps only its leading rows.
template <class T>
struct Staircase {
  /// [strip]: the rows kept. They are positive and never rise.
  std::span<const int> depths;
  /// [strip][row, from the last to the first][column], aligned to a line. Sums run in that order,
  /// from small terms to large, which keeps their rounding near that of one term.
  const T* weights;
};

template <class T, class Sum>
struct ProductRow {
  const T* source;
  Sum* target;  ///< aligned to a line
  Sum scale;    ///< applies only where `T` is shorter than `Sum`
};

/// Adds source * matrix to each row's target, as far as the strips reach. A row's result does not
/// depend on the other rows.
void add_products(const Staircase<float>& matrix, std::span<const ProductRow<float, float>> rows);
void add_products(const Staircase<float>& matrix, std::span<const ProductRow<float, double>> rows);
void add_products(const Staircase<double>& matrix,
                  std::span<const ProductRow<double, double>> rows);

}  // namespace farfold::detail::cpu

#pragma once

// The products of compressed operators with gathered sources, in one number format.

#include <cstdint>
#include <tuple>

#include "core/arithmetic.hpp"
#include "cuda/modes.hpp"
#include "farfold/device.hpp"
#include "farfold/interaction_arrays.hpp"

namespace farfold::detail::gpu {

/// The target mode that a column of the operators produces. Halves are so permuted that the four
/// tiles of a chunk leave each lane with one whole pack.
template <class T>
constexpr int mode_of_column(int column) {
  if (!is_half<T>) return column;
  return column / 32 * 32 + column % 8 / 2 * 8 + column / 8 % 4 * 2 + column % 2;
}

/// Calls `visit` with the tile that suits `modes` target modes best.
template <class... Tile, class Visit>
void with_best_tile(std::tuple<Tile...>, int modes, Visit visit) {
  // Every panel gathers its sources again, which costs about as much as two more tiles.
  constexpr int gather_cost = 2;
  const int columns = modes / tile_columns;
  const auto cost = [&](int width) { return ceil_div(columns, width) * (width + gather_cost); };
  int best = 0;
  for (const int width : {Tile::columns...}) {
    if (width <= columns && (best == 0 || cost(width) <= cost(best))) best = width;
  }
  ((Tile::columns == best ? visit(Tile{}) : void()), ...);
}

/// The first of a panel's `width` chunks. A last panel that would be too narrow starts early, and
/// drops the results that the one before it has too.
FARFOLD_HOST_DEVICE constexpr int panel_start(int panel, int width, int chunks) {
  return (panel + 1) * width <= chunks ? panel * width : chunks - width;
}

/// How a product's launch overlaps the one before it, on a device that `can_stream`.
enum class Overlap : std::uint8_t {
  none,
  start,  ///< it prepares meanwhile
  whole,  ///< that is another product of the same sources
};

template <class T>
struct Product {
  InteractionArrays lists;
  std::int32_t first_source;  ///< the family in row 0 of `sources`, whose last row is zero
  std::int32_t first_target;  ///< the family in row 0 of `targets`
  Modes<T> sources;
  Modes<T> targets;
  /// [chunk][matrix][tile][lane]. A matrix is 26 * class + term when folding, and else an offset.
  const Weights<T>* weights;

  /// Null, or the same in the order in which `multiply_streamed` reads them:
  /// [panel][plane group][product of `for_each_term`][tile][lane]. For halves, [lane] becomes
  /// [word of a pack][lane].
  const Weights<T>* stream;
  Overlap overlap;
  /// As an argument, this keeps an address one multiply-add. The compiler would shift a constant.
  unsigned row_bytes = chunk_size<T> * sizeof(T);

  // For halves only. A target takes the largest exponent among its sources.
  const std::int16_t* source_exponents;
  std::int16_t* target_exponents;
  float target_scale;  ///< brings the sums into a half's range
};

/// 26 products a class, on standard lists.
template <class T>
void multiply_folded(const Product<T>& product, Stream stream);

/// Whether the current device runs code built for sm_90a, which `multiply_streamed` needs.
bool can_stream();

/// What `multiply_folded` does on large levels if it has a `Product::stream`.
template <class T>
void multiply_streamed(const Product<T>& product, Stream stream);

/// One product for each pair of any lists.
template <class T>
void multiply_listed(const Product<T>& product, Stream stream);

}  // namespace farfold::detail::gpu

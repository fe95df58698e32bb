#pragma once

// The steps around the dense methods' products, for `for_each_row`.

#include <cstdint>

#include "expansions.hpp"
#include "farfold/interaction_arrays.hpp"
#include "operators/offsets.hpp"

namespace farfold::detail {

/// Scales sums and stores them in the locals, a row a target box. The products leave the factor
/// to this step, which works in double, because it may lie outside the range of `Real`.
template <class Real, class Sum>
struct StoreSums {
  static constexpr int lanes = 32;

  InteractionArrays lists;
  std::int32_t first_box;
  int pitch;
  const Sum* sums;  ///< [row][pitch]
  Expansions<Real> locals;
  bool overwrite;
  double weights[max_level + 1];  ///< [level]: its factor times the scale

  FARFOLD_HOST_DEVICE void operator()(std::int64_t row, int lane, int width) const {
    const std::int64_t box = first_box + row;
    Real* const local = locals[lists.target_cells[box]];
    if (local == nullptr) return;
    const double weight = weights[lists.levels[box >> 3]];
    for (int l = lane; l < locals.length; l += width) {
      const double field = weight * sums[row * pitch + l];
      local[l] = static_cast<Real>(overwrite ? field : local[l] + field);
    }
  }
};

/// Copies the multipoles of consecutive boxes, with zeros for nulls, a row a box.
template <class Real>
struct GatherBoxes {
  static constexpr int lanes = 32;

  const std::int32_t* cells;  ///< [row]: a source, or -1
  Expansions<const Real> multipoles;
  Real* gathered;  ///< [row][node]

  FARFOLD_HOST_DEVICE void operator()(std::int64_t row, int lane, int width) const {
    const Real* const multipole = multipoles[cells[row]];
    for (int m = lane; m < multipoles.length; m += width) {
      gathered[row * multipoles.length + m] = multipole == nullptr ? 0 : multipole[m];
    }
  }
};

/// Copies the multipoles in the targets' slots, with zeros for nulls. A row is [box][slot].
template <class Real>
struct GatherSlots {
  static constexpr int lanes = 32;

  InteractionArrays lists;
  std::int32_t first_box;
  Expansions<const Real> multipoles;
  Real* gathered;  ///< [row][node]

  /// Flat, or GCC leaves a call for each slot.
  [[gnu::flatten]] FARFOLD_HOST_DEVICE void operator()(std::int64_t row, int lane,
                                                       int width) const {
    const auto box = static_cast<std::int32_t>(first_box + row / slot_count);
    if (lists.target_cells[box] < 0) return;
    const int offset = offset_index(slot_offset(box & 7, static_cast<int>(row % slot_count)));
    const std::int32_t source = offset < 0 ? -1 : lists.source_box(box, offset);
    const std::int32_t cell = source < 0 ? -1 : lists.source_cells[source];
    GatherBoxes<Real>{&cell, multipoles, gathered + row * multipoles.length}(0, lane, width);
  }
};

/// Makes the operators of the transposed product. A row is [offset][source node] of the result.
template <class Real>
struct TransposeOperators {
  static constexpr int lanes = 32;

  const Real* matrices;
  int rows, columns;  ///< of an operator of the result
  Real* transposed;

  FARFOLD_HOST_DEVICE void operator()(std::int64_t row, int lane, int width) const {
    const std::int64_t reverse = reversed_index(static_cast<int>(row / rows));
    for (int l = lane; l < columns; l += width) {
      transposed[row * columns + l] = matrices[(reverse * columns + l) * rows + row % rows];
    }
  }
};

/// Lays the dense operators out as [octant][target node][slot][source node], with zeros for the
/// adjacent slots. A row is [octant][slot].
template <class Real>
struct StackOperators {
  static constexpr int lanes = 256;

  const Real* matrices;  ///< [offset][source node][target node]
  int inputs, outputs;
  Real* stacks;

  FARFOLD_HOST_DEVICE void operator()(std::int64_t row, int lane, int width) const {
    const int octant = static_cast<int>(row / slot_count);
    const int slot = static_cast<int>(row % slot_count);
    const std::int64_t offset = offset_index(slot_offset(octant, slot));
    for (int l = 0; l < outputs; ++l) {
      Real* to = stacks + (std::int64_t{octant * outputs + l} * slot_count + slot) * inputs;
      for (int m = lane; m < inputs; m += width) {
        to[m] = offset < 0 ? 0 : matrices[(offset * inputs + m) * outputs + l];
      }
    }
  }
};

/// The pairs of a chunk of target boxes, in tiles. One thread walks one tile at one offset, so that
/// pairs are packed without atomics and with little to remember.
struct PairTiles {
  static constexpr int tile_boxes = 64;

  InteractionArrays lists;
  std::int32_t first_box;
  std::int32_t boxes;

  [[nodiscard]] FARFOLD_HOST_DEVICE int count() const {
    return (boxes + tile_boxes - 1) / tile_boxes;
  }

  /// Calls `visit(the target's place in the chunk, the source's box)` for each pair.
  template <class Visit>
  FARFOLD_HOST_DEVICE void walk(int tile, int offset, Visit visit) const {
    const Offset d = offset_at(offset);
    for (int place = tile * tile_boxes; place < (tile + 1) * tile_boxes && place < boxes; ++place) {
      const std::int32_t source = lists.listed != nullptr
                                      ? lists.source_box(first_box + place, offset)
                                      : lists.standard_source_box(first_box + place, d);
      if (source >= 0) visit(place, source);
    }
  }
};

/// Counts pairs. A row is [tile][offset].
struct CountPairs {
  static constexpr int lanes = 1;

  PairTiles tiles;
  std::int32_t* counts;  ///< [row]

  FARFOLD_HOST_DEVICE void operator()(std::int64_t row, int /*lane*/, int /*width*/) const {
    std::int32_t count = 0;
    tiles.walk(static_cast<int>(row / offset_count), static_cast<int>(row % offset_count),
               [&](int, std::int32_t) { ++count; });
    counts[row] = count;
  }
};

/// Fills the pointer arrays of the batched products of some consecutive offsets. A row is
/// [tile][one of those offsets].
template <class Real>
struct PointAtPairs {
  static constexpr int lanes = 1;

  PairTiles tiles;
  int first_offset;
  int offsets;
  const std::int32_t* starts;  ///< [tile][offset]: where its pairs go in the pointer arrays
  std::int64_t entries;        ///< of an operator
  int pitch;
  const Real* matrices;
  Expansions<const Real> multipoles;
  const Real* zeros;  ///< stands for a null multipole
  Real* sums;         ///< [place in the chunk][pitch]
  const Real** a;
  const Real** x;
  Real** y;

  FARFOLD_HOST_DEVICE void operator()(std::int64_t row, int /*lane*/, int /*width*/) const {
    const int tile = static_cast<int>(row / offsets);
    const int offset = first_offset + static_cast<int>(row % offsets);
    const Real* matrix = matrices + offset * entries;
    std::int32_t next = starts[tile * offset_count + offset];
    tiles.walk(tile, offset, [&](int place, std::int32_t source) {
      a[next] = matrix;
      const Real* const multipole = multipoles[tiles.lists.source_cells[source]];
      x[next] = multipole == nullptr ? zeros : multipole;
      y[next] = sums + std::int64_t{place} * pitch;
      ++next;
    });
  }
};

}  // namespace farfold::detail

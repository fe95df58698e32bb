#pragma once

// What a product does for heaps (tree/heaps.hpp), as steps for `for_each_row`.

#include <cstdint>

#include "farfold/p2p/direct.hpp"
#include "m2l/for_each_row.hpp"
#include "point_values.hpp"
#include "tree/heaps.hpp"

namespace farfold::detail {

/// Adds the packed inputs of each heap's copies to its first point's, in double and in a fixed
/// order. So that a large heap is shared out, the copies are cut at the multiples of `piece`. A
/// first pass sums each piece that follows a cut into its first copy.
template <class Real>
struct SumHeaps {
  static constexpr int lanes = 32;
  static constexpr std::int64_t piece = 512;

  HeapView heaps;
  Real* packed;
  int values;  ///< a point
  bool first_pass;

  /// A row is one value of a piece, or of a heap.
  [[nodiscard]] std::int64_t rows() const {
    const std::int64_t cuts = (heaps.copies.end - 1) / piece - (heaps.copies.begin - 1) / piece;
    return (first_pass ? cuts : heaps.count) * values;
  }

  FARFOLD_STAGE void operator()(std::int64_t row, int lane, int width) const {
    Real* const column = packed + row % values;
    const auto sum = [&](std::int64_t begin, std::int64_t end, std::int64_t step) {
      double part = 0;
      for (std::int64_t i = begin + lane * step; i < end; i += width * step) {
        part += column[i * values];
      }
      return row_sum(part);
    };
    const auto cut_from = [](std::int64_t point) { return (point + piece - 1) / piece * piece; };
    if (first_pass) {
      const std::int64_t cut = cut_from(heaps.copies.begin) + row / values * piece;
      const std::int64_t end = heaps.heap_of(static_cast<std::int32_t>(cut)).copies.end;
      const double total = sum(cut, end < cut + piece ? end : cut + piece, 1);
      if (lane == 0) column[cut * values] = static_cast<Real>(total);
      return;
    }
    const Heap heap = heaps.heaps[row / values];
    const std::int64_t cut = cut_from(heap.copies.begin);
    const std::int64_t end = heap.copies.end;
    const double head = sum(heap.copies.begin, end < cut ? end : cut, 1);
    const double total = head + sum(cut, end, piece);
    Real& first = column[std::int64_t{heap.first} * values];
    if (lane == 0) first = static_cast<Real>(first + total);
  }
};

/// Gives each copy the fields of its heap's first point, in the caller's arrays. A row is a copy.
struct CopyFields {
  static constexpr int lanes = 1;

  HeapView heaps;
  FieldValues fields;
  std::int64_t nrhs;

  FARFOLD_STAGE void operator()(std::int64_t row, int /*lane*/, int /*width*/) const {
    const auto copy = static_cast<std::int32_t>(heaps.copies.begin + row);
    const std::int64_t from = fields.order[heaps.heap_of(copy).first];
    const std::int64_t to = fields.order[copy];
    for (const ValueArray& field : fields.arrays) {
      field.typed([&](auto array) {
        for (int rhs = 0; array.first != nullptr && rhs < nrhs; ++rhs) {
          for (int i = 0; i < array.item_step; ++i)
            array.at(to, 0, rhs)[i] = array.at(from, 0, rhs)[i];
        }
      });
    }
  }
};

/// With `exclude_self` the near field drops a point's whole heap. This adds to the caller's fields
/// what the heap's other points give at distance zero. A row is a heap's first point, or a copy.
template <class Real>
struct AddOwnHeap {
  static constexpr int lanes = 1;
  /// They travel as a kernel's arguments, so more of them take several passes.
  static constexpr int limits_a_pass = 64;

  HeapView heaps;
  SourceValues sources;
  const Real* packed;  ///< after `SumHeaps`
  FieldValues fields;  ///< with `add`
  DirectShape shape;
  int limit_count = 0;
  Limit limits[limits_a_pass] = {};  ///< of one right-hand side

  FARFOLD_STAGE void operator()(std::int64_t row, int /*lane*/, int /*width*/) const {
    const std::int32_t point =
        row < heaps.count ? heaps.heaps[row].first
                          : static_cast<std::int32_t>(heaps.copies.begin + row - heaps.count);
    const std::int64_t first = heaps.original(point);
    const std::int64_t item = fields.order[point];
    for (int rhs = 0; rhs < shape.nrhs; ++rhs) {
      const Real* totals =
          packed + (first * shape.nrhs + rhs) * sources.components * shape.inputs();
      for (int component = 0; component < fields.components; ++component) {
        double field[field_values(2)] = {};
        for (int i = 0; i < limit_count; ++i) {
          const Limit limit = limits[i];
          if (limit.output / shape.outputs() != component) continue;
          field[limit.output % shape.outputs()] +=
              limit.value * (totals[limit.input] - input(item, limit.input, rhs));
        }
        write_field(fields, item, component, rhs, field);
      }
    }
  }

 private:
  [[nodiscard]] FARFOLD_STAGE double input(std::int64_t item, int index, int rhs) const {
    const int component = index / shape.inputs();
    const int axis = index % shape.inputs() - 1;
    const double given = axis < 0 ? sources.charges.read(item, component, 0, rhs)
                                  : read_dipole(sources, item, component, axis, rhs);
    return sources.scales != nullptr ? static_cast<Real>(given * sources.scales[rhs].inputs)
                                     : given;
  }
};

}  // namespace farfold::detail

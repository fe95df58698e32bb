#pragma once

// What a thread works on: the modes of all sources, and those of a few target families.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "core/arithmetic.hpp"
#include "cpu/loops.hpp"
#include "farfold/interaction_arrays.hpp"

namespace farfold::detail::cpu {

/// Modes as [octant or class][row][mode], with a row a family.
template <class T>
struct Planes {
  T* values;
  std::int64_t rows;
  int width;

  [[nodiscard]] std::size_t bytes() const { return sizeof(T) * 8 * rows * width; }
  [[nodiscard]] T* at(int plane, std::int64_t row) const {
    return values + (plane * rows + row) * width;
  }
  [[nodiscard]] FamilyRows<T> family(std::int64_t row) const {
    return {at(0, row), rows * width, width};
  }
};

/// The leading modes of a run's sources in one format, in scratch memory. The last row holds zeros.
///
/// Formats shorter than `Real` hold values near 1, and a unit to multiply them by. So every part of
/// an input is accurate on its own scale.
template <class T, class Real>
struct SourceModes {
  static constexpr bool shortened = !std::is_same_v<T, Real>;

  Planes<T> planes;
  /// The family of row 0.
  std::int32_t first_family;
  /// The planes that share a unit: all 8 if folded, since classes mix the siblings, and else 1.
  int sharing;
  /// [row][plane / sharing], if shortened.
  Real* units = nullptr;

  [[nodiscard]] std::size_t bytes() const {
    if (!shortened) return planes.bytes();
    return planes.bytes() + round_up(sizeof(Real) * planes.rows * (8 / sharing), line_bytes);
  }

  /// Takes `bytes()` from `memory`.
  void place(std::byte*& memory) {
    planes.values = reinterpret_cast<T*>(memory);
    units = reinterpret_cast<Real*>(memory + planes.bytes());
    memory += bytes();
  }

  void store(const FamilyRows<Real>& modes, std::int32_t family) const {
    const std::int64_t row = family - first_family;
    if constexpr (shortened) {
      for (int plane = 0; plane < 8; plane += sharing) {
        const FamilyRows<Real> from = modes.slice(plane, sharing);
        const Real unit = units[(8 * row + plane) / sharing] = loops<Real>().find_unit(from);
        loops<Real, T>().shorten(from, unit, planes.family(row).slice(plane, sharing));
      }
    } else {
      for (int plane = 0; plane < 8; ++plane) {
        std::copy_n(modes[plane], planes.width, planes.at(plane, row));
      }
    }
  }
};

/// Consecutive target families, at most `Tiles::most_task`.
template <class Real>
struct Task {
  const InteractionArrays& lists;
  /// [level]: those with a 0 are left out.
  const double* factors;
  std::int32_t first_family;
  int families;
  Planes<Real> modes;
  /// Aligned to a line.
  std::byte* work;

  [[nodiscard]] double factor(int row) const { return factors[lists.levels[first_family + row]]; }
  /// A source family, or -1.
  [[nodiscard]] std::int32_t neighbour(int row, int index) const {
    return factor(row) == 0 ? -1
                            : lists.neighbours[(std::int64_t{first_family} + row) * 27 + index];
  }
};

}  // namespace farfold::detail::cpu

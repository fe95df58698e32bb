#pragma once

// How a tree repeats (docs/periodic.md). Its coarsest cells, the top cells, have no lists: all
// pairs of them act through the lattice operators. The lists of finer cells wrap around.

#include <array>
#include <cstdint>

#include "farfold/cell.hpp"
#include "tree/top_cell.hpp"

namespace farfold::detail {

struct Periodicity {
  int level = 0;                  ///< of the top cells
  std::array<int, 3> cells = {};  ///< top cells a period, or 0 along an open axis

  [[nodiscard]] FARFOLD_HOST_DEVICE constexpr bool is_set() const {
    return cells[0] + cells[1] + cells[2] != 0;
  }

  /// The cells a period on a level that is not above the top, or 0.
  [[nodiscard]] FARFOLD_HOST_DEVICE constexpr std::int64_t cells_on(int finer, int axis) const {
    return std::int64_t{cells[axis]} << (finer - level);
  }

  /// The image in the box of a coordinate that is at most one cell outside it.
  [[nodiscard]] FARFOLD_HOST_DEVICE constexpr std::int64_t wrap(std::int64_t place, int finer,
                                                                int axis) const {
    const std::int64_t count = cells_on(finer, axis);
    return place < 0 ? place + count : place == count ? 0 : place;
  }

  /// The image of the cell one step from `cell`.
  [[nodiscard]] FARFOLD_HOST_DEVICE constexpr Cell beside(const Cell& cell, Offset step) const {
    if (!is_set()) return {cell.level, cell.x + step.x, cell.y + step.y, cell.z + step.z};
    const auto finer = static_cast<int>(cell.level);
    return {finer, wrap(cell.x + step.x, finer, 0), wrap(cell.y + step.y, finer, 1),
            wrap(cell.z + step.z, finer, 2)};
  }

  bool operator==(const Periodicity&) const = default;
};

}  // namespace farfold::detail

#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <numeric>
#include <utility>
#include <vector>

#include "core/buffer.hpp"
#include "farfold/interactions.hpp"
#include "tree/periodicity.hpp"

namespace farfold::detail {

/// [level]: its first family. The last entry is the number of families.
using LevelBegin = std::array<std::int32_t, max_level + 2>;

/// From the families of each level, which come first in `counts`.
template <class Counts>
LevelBegin begin_levels(const Counts& counts) {
  LevelBegin begin{};
  std::partial_sum(counts.begin(), counts.begin() + max_level + 1, begin.begin() + 1);
  return begin;
}

/// One set of cells, grouped into families as `InteractionArrays` describes.
struct Families {
  std::int64_t cell_count = 0;
  LevelBegin level_begin{};
  Buffer<std::int32_t> cells;   ///< [box]
  Buffer<std::int32_t> boxes;   ///< [cell]
  Buffer<std::uint8_t> levels;  ///< [family]
  std::vector<TopCell> top;     ///< on the host; empty without a period
};

/// What a plan needs to know of one level to choose its method.
struct LevelLists {
  std::int64_t targets = 0;
  std::int64_t pairs = 0;
  /// Whether the lists are the standard ones, however they were given, among the cells that occur
  /// in them.
  bool standard = true;
};

/// The state of an `Interactions`. Buffers are on `device`, and complete: no stream is pending.
struct Lists {
  Device device = Device::cpu();
  /// One object where sources and targets are one set of cells.
  std::shared_ptr<const Families> sources, targets;
  std::array<LevelLists, max_level + 1> levels{};
  Buffer<std::int32_t> neighbours;
  /// Empty if all lists are the standard ones of all cells; otherwise it covers all levels.
  Buffer<std::int32_t> listed;
  /// [box]: as `Families::cells`, but null for the cells that standard levels leave out of their
  /// lists altogether. Each is empty if there are none.
  Buffer<std::int32_t> listed_sources, listed_targets;
  Periodicity periodicity;

  [[nodiscard]] bool has_lattice_pairs() const {
    return !sources->top.empty() && !targets->top.empty();
  }
  /// Whether cells act on each other there, through lists or through the lattice operators.
  [[nodiscard]] bool acts_on(int level) const {
    return levels[level].pairs != 0 || (level == periodicity.level && has_lattice_pairs());
  }
};

struct InteractionsAccess {
  static const Lists& lists(const Interactions& interactions) { return *interactions.lists_; }
  /// The same pairs from the targets to the sources. Waits for `stream`.
  static Interactions transposed(const Interactions& interactions, Stream stream);
  static Interactions make(std::shared_ptr<const Lists> lists) {
    return Interactions(std::move(lists));
  }
};

}  // namespace farfold::detail

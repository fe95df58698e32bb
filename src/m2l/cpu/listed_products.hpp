#pragma once

#include <array>
#include <bit>

#include "core/arithmetic.hpp"
#include "m2l/cpu/packed_matrices.hpp"
#include "m2l/cpu/task.hpp"

namespace farfold::detail::cpu {

/// The standard lists of a task, as bit sets over its families, so that finding the pairs of an
/// offset costs no more than there are pairs.
class StandardPairs {
 public:
  template <class Real>
  explicit StandardPairs(const Task<Real>& task) {
    for (int row = 0; row < task.families; ++row) {
      mark(task.lists.target_cells, task.first_family + row, row, targets_);
      for (int index = 0; index < 27; ++index) {
        const std::int32_t family = neighbours_[index][row] = task.neighbour(row, index);
        if (family >= 0) mark(task.lists.source_cells, family, row, sources_[index]);
      }
    }
  }

  /// Calls `visit(row, source box)` for the targets in `octant` that have a source at `d`.
  template <class Visit>
  void for_each(int octant, const Offset& d, Visit visit) const {
    int index = 0;
    int source_octant = 0;
    for (const int place :
         {d.x + 2 + (octant >> 2), d.y + 2 + (octant >> 1 & 1), d.z + 2 + (octant & 1)}) {
      if (place < 0 || place > 5) return;
      index = 3 * index + place / 2;
      source_octant = 2 * source_octant + place % 2;
    }
    for (int word = 0; word < words; ++word) {
      std::uint64_t both = targets_[octant][word] & sources_[index][source_octant][word];
      for (; both != 0; both &= both - 1) {
        const int row = 64 * word + std::countr_zero(both);
        visit(row, 8 * neighbours_[index][row] + source_octant);
      }
    }
  }

 private:
  static constexpr int words = ceil_div(Tiles::most_task, 64);
  /// [octant]: the rows that have such a cell.
  using Presence = std::array<std::array<std::uint64_t, words>, 8>;

  static void mark(const std::int32_t* cells, std::int64_t family, int row, Presence& presence) {
    for (int octant = 0; octant < 8; ++octant) {
      const std::uint64_t present = cells[8 * family + octant] >= 0 ? 1 : 0;
      presence[octant][row / 64] |= present << row % 64;
    }
  }

  Presence targets_{};
  std::array<Presence, 27> sources_{};
  std::array<std::array<std::int32_t, Tiles::most_task>, 27> neighbours_;
};

/// `for_each_pair(octant, offset, visit)` finds the pairs.
template <class T, class Real, class ForEachPair>
void add_pairs(const Staircases<T>& matrices, const SourceModes<T, Real> sources,
               const Planes<Real> targets, ForEachPair for_each_pair) {
  std::array<ProductRow<T, Real>, 8 * Tiles::most_task> products;
  for (int offset = 0; offset < offset_count; ++offset) {
    std::size_t count = 0;
    for (int octant = 0; octant < 8; ++octant) {
      for_each_pair(octant, offset, [&](int row, std::int32_t source_box) {
        const std::int32_t box = source_box - 8 * sources.first_family;
        products[count++] = {sources.planes.at(box & 7, box >> 3), targets.at(octant, row),
                             sources.shortened ? sources.units[box] : 1};
      });
    }
    if (count != 0) loops<Real, T>().add_products(matrices[offset], {products.data(), count}, {});
  }
}

inline constexpr auto all_offsets = [] {
  std::array<Offset, offset_count> all{};
  for (int offset = 0; offset < offset_count; ++offset) all[offset] = offset_at(offset);
  return all;
}();

/// Adds each target's list, offset by offset.
template <class T, class Real>
void add_listed(const Staircases<T>& matrices, const SourceModes<T, Real>& sources,
                const Task<Real>& task) {
  if (task.lists.listed == nullptr) {
    const StandardPairs pairs(task);
    add_pairs(matrices, sources, task.modes, [&](int octant, int offset, auto visit) {
      pairs.for_each(octant, all_offsets[offset], visit);
    });
    return;
  }
  add_pairs(matrices, sources, task.modes, [&](int octant, int offset, auto visit) {
    const InteractionArrays lists = task.lists;
    for (int row = 0; row < task.families; ++row) {
      const std::int32_t box = lists.source_box(8 * (task.first_family + row) + octant, offset);
      if (box >= 0) visit(row, box);
    }
  });
}

}  // namespace farfold::detail::cpu

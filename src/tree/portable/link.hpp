#pragma once

// The standard lists: each target family's 27 neighbours, and the number of pairs that they imply.

#include <array>
#include <cstdint>

#include "core/nvtx_range.hpp"
#include "tree/adaptive_tree.hpp"
#include "tree/lists.hpp"
#include "tree/portable/pairs.hpp"

namespace farfold::detail::FARFOLD_BACKEND {

/// The pairs of each level, and then its targets.
using LinkCounts = Counts<2 * (max_level + 1)>;

/// In place of a family: the cell that would be its parent is a leaf.
inline constexpr std::int32_t leaf_instead = -2;

struct Links {
  const Parent* sources;
  const Parent* targets;
  std::int64_t target_families;
  Periodicity periodicity;
  std::int32_t* neighbours;  ///< as in `InteractionArrays`
  /// [target family], or null: a bit for each neighbour that is `leaf_instead`.
  std::uint32_t* leaves_beside = nullptr;
};

/// `directory.find(place)` gives the source family at a `Parent`'s place, or a negative number.
/// Returns a result of the workspace.
template <class Directory>
const LinkCounts* link_families(Workspace& workspace, Links links, Directory directory) {
  const NvtxRange range("tree: neighbours");
  auto* const counts = workspace.take_result<LinkCounts>();
  const auto link = [=] FARFOLD_WORKER(std::int64_t call) {
    const Task task = task_of(call, 32);
    const Parent target = links.targets[task.item];
    const Periodicity& periodicity = links.periodicity;
    const bool has_lists = !periodicity.is_set() || target.level > periodicity.level;
    int pairs = 0;
    std::uint32_t leaves = 0;
    for (int neighbour = task.first; neighbour < task.end && neighbour < 27; ++neighbour) {
      const Offset d = neighbour_step(neighbour);
      std::int32_t family = -1;
      if (has_lists) {
        const Cell place = periodicity.beside({target.level - 1, target.x, target.y, target.z}, d);
        family = directory.find({place.x, place.y, place.z, target.level, 0});
      }
      links.neighbours[27 * task.item + neighbour] = family < 0 ? -1 : family;
      if (family == leaf_instead) leaves |= 1U << neighbour;
      if (family >= 0) pairs += count_pairs(target.children, links.sources[family].children, d);
    }
    leaves = join_bits(leaves);
    if (call % 32 == 0 && links.leaves_beside != nullptr) links.leaves_beside[task.item] = leaves;
    if (call % 32 == 31) return Vote{max_level + 1 + target.level, count_ones(target.children)};
    return Vote{target.level, pairs};
  };
  start_tally(workspace, 32 * links.target_families, link, counts);
  return counts;
}

inline std::array<LevelLists, max_level + 1> levels_of(const LinkCounts& counts) {
  std::array<LevelLists, max_level + 1> levels;
  for (int level = 0; level <= max_level; ++level) {
    levels[level] = {.targets = counts[max_level + 1 + level], .pairs = counts[level]};
  }
  return levels;
}

}  // namespace farfold::detail::FARFOLD_BACKEND

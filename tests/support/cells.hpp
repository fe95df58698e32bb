#pragma once

// Sets of cells, and their lists by brute force.

#include <cstdint>
#include <span>
#include <vector>

#include "farfold/cell.hpp"

namespace farfold::test {

using Cells = std::vector<Cell>;

/// Pairs in coordinate form, numbered from 0.
struct Pairs {
  std::vector<std::int64_t> targets, sources;
};

/// The `side`^3 cells from `corner` on, shuffled.
Cells block(const Cell& corner, int side);
Cells full_level(int level);

/// The cells down to `depth`, shuffled. Each child of a cell exists with probability `fill`.
Cells random_tree(std::uint64_t seed, int depth, double fill);

Cells joined(Cells first, const Cells& second);

/// Source minus target, for cells of one level that are near each other.
Offset offset_between(const Cell& target, const Cell& source);

/// The standard lists, shuffled.
Pairs standard_pairs(const Cells& sources, const Cells& targets);

/// Each pair at one of the 316 offsets with probability `share`, shuffled. Some lie beyond the
/// slots.
Pairs random_pairs(const Cells& sources, const Cells& targets, double share, std::uint64_t seed);

/// The pairs for which `keep(target, source)` holds.
template <class Keep>
Pairs filtered(const Pairs& pairs, Keep keep) {
  Pairs kept;
  for (std::size_t i = 0; i < pairs.targets.size(); ++i) {
    if (!keep(pairs.targets[i], pairs.sources[i])) continue;
    kept.targets.push_back(pairs.targets[i]);
    kept.sources.push_back(pairs.sources[i]);
  }
  return kept;
}

/// [target][216]: its sources and nulls, shuffled. No target may have more than 216.
std::vector<std::int64_t> slot_table(const Pairs& pairs, std::size_t targets);

/// Indices in another type and from another start.
template <class Index>
std::vector<Index> rebased(std::span<const std::int64_t> indices, int start) {
  std::vector<Index> result;
  result.reserve(indices.size());
  for (const std::int64_t index : indices) result.push_back(static_cast<Index>(index + start));
  return result;
}

}  // namespace farfold::test

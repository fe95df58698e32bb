#include "support/cells.hpp"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "support/charges.hpp"

namespace farfold::test {
namespace {

/// The largest difference of coordinates, `levels_up` levels above two cells of one level.
std::int64_t distance(const Cell& a, const Cell& b, int levels_up = 0) {
  const auto along = [&](std::int64_t Cell::* axis) {
    return std::abs((a.*axis >> levels_up) - (b.*axis >> levels_up));
  };
  return std::max({along(&Cell::x), along(&Cell::y), along(&Cell::z)});
}

template <class Keep>
Pairs distant_pairs(const Cells& sources, const Cells& targets, Keep keep) {
  std::vector<std::pair<std::int64_t, std::int64_t>> found;
  for (std::int64_t t = 0; t < std::ssize(targets); ++t) {
    for (std::int64_t s = 0; s < std::ssize(sources); ++s) {
      if (targets[t].level == sources[s].level && distance(targets[t], sources[s]) > 1 &&
          keep(targets[t], sources[s])) {
        found.emplace_back(t, s);
      }
    }
  }
  std::ranges::shuffle(found, Random(found.size()));
  Pairs pairs;
  for (const auto& [target, source] : found) {
    pairs.targets.push_back(target);
    pairs.sources.push_back(source);
  }
  return pairs;
}

}  // namespace

Cells block(const Cell& corner, int side) {
  Cells cells;
  for (int i = 0; i < side * side * side; ++i) {
    cells.push_back({corner.level, corner.x + i / side / side, corner.y + i / side % side,
                     corner.z + i % side});
  }
  std::ranges::shuffle(cells, Random(side));
  return cells;
}

Cells full_level(int level) { return block({level, 0, 0, 0}, 1 << level); }

Cells random_tree(std::uint64_t seed, int depth, double fill) {
  Random random(seed);
  std::bernoulli_distribution exists(fill);
  Cells cells{{0, 0, 0, 0}};
  for (std::size_t next = 0; next < cells.size() && cells[next].level < depth; ++next) {
    const Cell parent = cells[next];
    for (const Cell& child :
         block({parent.level + 1, 2 * parent.x, 2 * parent.y, 2 * parent.z}, 2)) {
      if (exists(random)) cells.push_back(child);
    }
  }
  std::ranges::shuffle(cells, random);
  return cells;
}

Cells joined(Cells first, const Cells& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Offset offset_between(const Cell& target, const Cell& source) {
  return {static_cast<int>(source.x - target.x), static_cast<int>(source.y - target.y),
          static_cast<int>(source.z - target.z)};
}

Pairs standard_pairs(const Cells& sources, const Cells& targets) {
  return distant_pairs(sources, targets,
                       [](const Cell& a, const Cell& b) { return distance(a, b, 1) <= 1; });
}

Pairs random_pairs(const Cells& sources, const Cells& targets, double share, std::uint64_t seed) {
  Random random(seed);
  std::bernoulli_distribution taken(share);
  return distant_pairs(sources, targets, [&](const Cell& a, const Cell& b) {
    return distance(a, b) <= 3 && taken(random);
  });
}

std::vector<std::int64_t> slot_table(const Pairs& pairs, std::size_t targets) {
  std::vector<std::vector<std::int64_t>> rows(targets);
  for (std::size_t i = 0; i < pairs.targets.size(); ++i) {
    rows[pairs.targets[i]].push_back(pairs.sources[i]);
  }
  Random random(targets);
  std::vector<std::int64_t> table;
  for (std::vector<std::int64_t>& row : rows) {
    row.resize(slot_count, -1);
    std::ranges::shuffle(row, random);
    table.insert(table.end(), row.begin(), row.end());
  }
  return table;
}

}  // namespace farfold::test

#include "tree/portable/builder.hpp"

#include <algorithm>
#include <numeric>
#include <tuple>
#include <utility>

#include "core/arithmetic.hpp"
#include "core/fail.hpp"
#include "core/nvtx_range.hpp"
#include "tree/portable/find_heaps.hpp"
#include "tree/portable/pairs.hpp"

namespace farfold::detail::FARFOLD_BACKEND {
namespace {

/// Fewer targets cost the near field as much as these.
constexpr int least_targets = 4;

struct PointKey {
  PointArray points;
  RootCube root;

  FARFOLD_WORKER std::uint64_t operator()(std::int32_t i, int word) const {
    return corner_key(root.locate(points[i]), word);
  }

  [[nodiscard]] FARFOLD_WORKER bool differ(std::int32_t i, std::int32_t j) const {
    const Cell a = root.locate(points[i]);
    const Cell b = root.locate(points[j]);
    return a.x != b.x || a.y != b.y || a.z != b.z;
  }
};

/// The curve through the first `size` points in `order`, whose `keys` have the `known` words.
Curve trace_curve(Workspace& workspace, PointKey key, const std::int32_t* order, std::int64_t size,
                  int known, int words, std::uint64_t* keys) {
  for_each(workspace, (words - known) * size, [=] FARFOLD_WORKER(std::int64_t i) {
    const int word = known + static_cast<int>(i / size);
    keys[known * size + i] = key(order[i % size], key_words - 1 - word);
  });
  return {keys, words, size};
}

/// What the host must know of a curve.
struct Outline {
  int depth;     ///< that `leaf_size` gives
  bool crowded;  ///< whether points that more words would tell apart overfill a leaf
  bool has_heaps;
};

Outline outline_curve(Workspace& workspace, Curve curve, PointKey key, const std::int32_t* order,
                      std::int64_t leaf_size) {
  const auto least = minima<3>(workspace, curve.size, [=] FARFOLD_WORKER(std::int64_t place) {
    if (place == 0 || curve.common_level(place - 1, place) < max_level) {
      return Counts<3>{-1 - curve.last_above(leaf_size, place), no_index, no_index};
    }
    if (coincide(key.points, order[place - 1], order[place])) {
      const std::int64_t last = place + least_heap - 2;
      const bool heap = last < curve.size && coincide(key.points, order[place], order[last]);
      return Counts<3>{0, no_index, heap ? 0 : no_index};
    }
    const std::int64_t excess = curve.cell_begin(place, max_level, leaf_size) + leaf_size;
    const bool crowded = excess < curve.size && curve.common_level(place, excess) == max_level &&
                         key.differ(order[place - 1], order[place]);
    return Counts<3>{0, crowded ? 0 : no_index, no_index};
  });
  return {static_cast<int>(-least[0]), least[1] == 0, least[2] == 0};
}

/// Sorts by the leading `words` of the keys, or by all if cells down to `deepest` need them.
/// Returns the curve, and the depth that `leaf_size` gives.
std::pair<Curve, int> sort_points(Workspace& workspace, PointKey key, int words,
                                  std::int64_t leaf_size, int deepest, std::int32_t* order,
                                  Heaps* heaps) {
  const std::int64_t size = key.points.size;
  auto* const keys = workspace.take<std::uint64_t>(words * size, "the keys of the points");
  sort_by_words(workspace, size, key, key_words - words, key_words - 1, keys, order);
  Curve curve = trace_curve(workspace, key, order, size, 1, words, keys);
  // Where the root may not split, all pairs are near wherever the points lie.
  if (deepest == 0) return {curve, 0};
  const Outline outline = outline_curve(workspace, curve, key, order, leaf_size);
  if (outline.crowded && deepest > levels_per_word * words) {
    return sort_points(workspace, key, key_words, leaf_size, deepest, order, heaps);
  }
  if (outline.has_heaps && heaps != nullptr) {
    *heaps = find_heaps(workspace, curve, key.points, order);
    curve = trace_curve(workspace, key, order, heaps->copies.begin, 0, words, keys);
  }
  return {curve, std::min(outline.depth, deepest)};
}

FARFOLD_WORKER void split(const Splits& splits, int level, std::int64_t first_point) {
  atomic_or(splits.bits[level * splits.row + first_point / 32], 1U << first_point % 32);
}

/// Splits the task's share of the 27 cells around `cell`, where they hold more than `limit` points.
FARFOLD_WORKER void split_around(const Splits& splits, const Periodicity& periodicity,
                                 const Cell& cell, const Task& task, std::int64_t limit) {
  for (int neighbour = task.first; neighbour < task.end; ++neighbour) {
    const Cell other = periodicity.beside(cell, neighbour_step(neighbour));
    if ((other.x | other.y | other.z) >> other.level != 0) continue;
    const std::int64_t first = splits.curve.find(other, limit);
    if (first >= 0) split(splits, static_cast<int>(cell.level), first);
  }
}

/// The cells that begin at one point are a chain from parent to first child, whose length the keys
/// near that point tell.
void split_large_cells(Workspace& workspace, Splits splits, std::int64_t leaf_size,
                       int least_level) {
  for_each(workspace, splits.curve.size, [=] FARFOLD_WORKER(std::int64_t place) {
    const int last = std::max(splits.curve.last_above(leaf_size, place), least_level - 1);
    if (last < 0) return;
    const int first = place == 0 ? 0 : splits.curve.common_level(place - 1, place) + 1;
    for (int level = first; level <= last && level < splits.depth; ++level)
      split(splits, level, place);
  });
}

/// A cell of more than `heavy` points holds a place that is a multiple of that number. The first
/// such place serves it.
void split_beside_heavy_cells(Workspace& workspace, Splits splits, std::int64_t heavy,
                              int least_level, Periodicity periodicity) {
  const Curve curve = splits.curve;
  for_each(workspace, 27 * ceil_div(curve.size, heavy), [=] FARFOLD_WORKER(std::int64_t i) {
    const Task task = task_of(i, 27);
    if (task.first == task.end) return;
    const std::int64_t place = task.item * heavy;
    const int first = place == 0 ? 1 : curve.common_level(place - heavy, place) + 1;
    for (int level = first > least_level ? first : least_level; level < splits.depth; ++level) {
      if (curve.last_above(heavy, curve.cell_begin(place, level, heavy)) < level) return;
      split_around(splits, periodicity, curve.cell(place, level), task, 0);
    }
  });
}

/// Few targets stay in a coarse cell, where their near pairs cost less than a family would. No cell
/// of `sparse_level` holds more than `few`, which spares most of the sources' families the search.
void split_beside_sources(Workspace& workspace, Splits splits, SourceTree sources,
                          const TreeRules& rules, std::int64_t few, int sparse_level) {
  const double coarse_pairs = rules.coarse_pairs;
  const int least_level = rules.least_level;
  const Periodicity periodicity = rules.periodicity;
  for_each(workspace, 27 * sources.families, [=] FARFOLD_WORKER(std::int64_t i) {
    const Task task = task_of(i, 27);
    const Parent& parent = sources.parents[task.item];
    if (task.first == task.end || parent.level <= least_level) return;
    const std::int32_t* const bounds = sources.branches[task.item].bounds;
    const double targets = coarse_pairs / (bounds[8] - bounds[0]);
    const double limit = targets < least_targets ? 0 : targets;
    if (limit >= static_cast<double>(parent.level > sparse_level ? few : splits.curve.size)) return;
    split_around(splits, periodicity, {parent.level - 1, parent.x, parent.y, parent.z}, task,
                 static_cast<std::int64_t>(limit));
  });
}

/// Returns the families of each level, but for the root's.
Counts<max_level + 1> count_splits(Workspace& workspace, Splits splits) {
  return tally<max_level + 1>(
      workspace, splits.depth * splits.row, [=] FARFOLD_WORKER(std::int64_t i) {
        const int count = splits.ranks[i] = count_ones(splits.bits[i]);
        return Vote{count == 0 ? 0 : static_cast<int>(i / splits.row) + 1, count};
      });
}

/// The family of the cell of `level` that begins at `first_point`, or -1 if it is not split.
FARFOLD_WORKER std::int32_t family_of(const Splits& splits, int level, std::int64_t first_point) {
  if (level == splits.depth) return -1;
  const std::int64_t word = level * splits.row + first_point / 32;
  const std::uint32_t onward = splits.bits[word] >> first_point % 32;
  return (onward & 1) == 0 ? -1 : 1 + splits.ranks[word] - count_ones(onward);
}

}  // namespace

void require_few_cells(std::int64_t cells, const TreeRules& rules) {
  if (cells <= max_cells) return;
  fail(ErrorCode::invalid_argument, "leaf_size ", rules.leaf_size, " gives at least ", cells,
       " cells, and the limit is ", max_cells);
}

Splits choose_splits(Workspace& workspace, PointArray points, const TreeRules& rules,
                     const SourceTree* sources, std::int32_t* order, Heaps* heaps) {
  Splits splits{};
  Counts<max_level + 1> families{};
  // The depth that this size gives is the tree's, or for separate targets where they become sparse.
  const std::int64_t leaf_size = std::min(
      points.size, sources == nullptr ? rules.leaf_size
                                      : std::max<std::int64_t>(rules.leaf_size / 4, least_heap));
  int depth = 0;
  if (points.size != 0) {
    const NvtxRange range("tree: sort");
    // Most trees end within the 21 levels of one word.
    const int words = sources != nullptr && sources->depth > levels_per_word ? key_words : 1;
    std::tie(splits.curve, depth) = sort_points(workspace, {points, rules.root}, words, leaf_size,
                                                rules.deepest_level, order, heaps);
    splits.depth = std::max(sources != nullptr ? sources->depth : depth, rules.least_level);
    splits.row = ceil_div(splits.curve.size, 32);
  }
  if (const std::int64_t words = splits.depth * splits.row; words != 0) {
    const NvtxRange range("tree: split");
    splits.bits = workspace.take_filled<std::uint32_t>(words, 0, "splitting cells");
    splits.ranks = workspace.take<std::int32_t>(words, "splitting cells");
    if (sources == nullptr || rules.least_level != 0) {
      split_large_cells(workspace, splits, sources == nullptr ? leaf_size : points.size,
                        rules.least_level);
    }
    if (sources != nullptr) {
      split_beside_sources(workspace, splits, *sources, rules, leaf_size, depth);
    } else if (rules.heavy_leaves != 0) {
      split_beside_heavy_cells(workspace, splits, rules.heavy_leaves * leaf_size, rules.least_level,
                               rules.periodicity);
    }
    families = count_splits(workspace, splits);
    require_few_cells(std::reduce(families.begin(), families.end()) + 1, rules);
    running_sum(workspace, splits.ranks, words);
  }
  families[0] = 1;
  splits.level_begin = begin_levels(families);
  return splits;
}

void write_families(Workspace& workspace, const Splits& splits, Parent* parents, Branch* branches) {
  const NvtxRange range("tree: families");
  const std::int64_t words = splits.depth * splits.row;
  for_each(workspace, words + 1, [=] FARFOLD_WORKER(std::int64_t word) {
    if (word == words) {
      parents[0] = {};
      branches[0] = {{}, {}, -1};
      return;
    }
    std::int32_t family = splits.ranks[word];
    for (std::uint32_t bits = splits.bits[word]; bits != 0; --family) {
      const int last = 63 - leading_zeros(bits);
      bits ^= 1U << last;
      const auto level = static_cast<int>(word / splits.row);
      const std::int64_t first = word % splits.row * 32 + last;
      const Cell cell = splits.curve.cell(first, level);
      parents[family] = {cell.x, cell.y, cell.z, level + 1, 0};
      branches[family].bounds[0] = static_cast<std::int32_t>(first);
    }
  });
  for_each(
      workspace, std::int64_t{9} * splits.level_begin.back(), [=] FARFOLD_WORKER(std::int64_t i) {
        const Task task = task_of(i, 9);
        if (task.first == task.end) return;
        const Curve& curve = splits.curve;
        const auto family = static_cast<std::int32_t>(task.item);
        const int level = parents[family].level;
        Branch& branch = branches[family];
        const std::int64_t first = branch.bounds[0];
        const auto octant_of = [&](std::int64_t place) {
          return place == curve.size || curve.common_level(first, place) < level - 1
                     ? 8
                     : curve.octant(place, level);
        };
        std::int64_t begin = first;
        std::uint32_t occupied = 0;
        for (int octant = task.first; octant < task.end; ++octant) {
          begin = partition_point_near(
              begin, curve.size, [&](std::int64_t place) { return octant_of(place) < octant; });
          if (octant > 0) branch.bounds[octant] = static_cast<std::int32_t>(begin);
          if (octant == 8) break;
          const bool has_points = octant_of(begin) == octant;
          occupied |= has_points ? 1U << octant : 0;
          const std::int32_t child = has_points ? family_of(splits, level, begin) : -1;
          branch.children[octant] = child;
          if (child >= 0) branches[child].parent_box = 8 * family + octant;
        }
        atomic_or(parents[family].children, occupied);
      });
}

}  // namespace farfold::detail::FARFOLD_BACKEND

#include "tree/portable/builder.hpp"

#include <algorithm>
#include <array>

#include "core/arithmetic.hpp"
#include "core/fail.hpp"
#include "core/nvtx_range.hpp"
#include "tree/portable/find_heaps.hpp"
#include "tree/portable/pairs.hpp"
#include "tree/portable/store.hpp"

namespace farfold::detail::FARFOLD_BACKEND {
namespace {

/// Fewer targets cost the near field as much as these.
constexpr int least_targets = 4;
/// The words of bits that `Ranks` counts together. A level has whole blocks.
constexpr int block_words = 8;

struct PointKey {
  PointArray points;
  RootCube root;

  FARFOLD_WORKER std::uint64_t operator()(std::int32_t i, int word) const {
    const Point point = points[i];
    if (word != key_words - 1) return corner_key(root.locate(point), word);
    const Cell cell = root.locate_coarsely(point);
    return morton_word(cell.x, cell.y, cell.z, 0);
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

/// What may call for a second attempt at the splits. The flags follow their bits.
enum Flag {
  crowded,  ///< points that more words would tell apart overfill a leaf
  has_heaps,
  flag_count
};

FARFOLD_WORKER void split(const Splits& splits, int level, std::int64_t first_point) {
  atomic_or(splits.bits[level * splits.row + first_point / 32], 1U << first_point % 32);
}

/// Splits the task's share of the 27 cells around `cell`, where they hold more than `limit` points.
/// On `eager_level` it splits their ancestors too.
FARFOLD_WORKER void split_around(const Splits& splits, const Periodicity& periodicity,
                                 const Cell& cell, const Task& task, std::int64_t limit,
                                 int eager_level) {
  for (int neighbour = task.first; neighbour < task.end && neighbour < 27; ++neighbour) {
    const Cell other = periodicity.beside(cell, neighbour_step(neighbour));
    if ((other.x | other.y | other.z) >> other.level != 0) continue;
    for (int up = 0; up <= (cell.level == eager_level ? eager_level : 0); ++up) {
      const auto [first, exceeds] =
          splits.curve.find({other.level - up, other.x >> up, other.y >> up, other.z >> up}, limit,
                            0, static_cast<std::int32_t>(splits.curve.size));
      if (!exceeds) break;
      split(splits, static_cast<int>(cell.level) - up, first);
    }
  }
}

/// The cells that begin at one point are a chain from parent to first child, whose length the keys
/// near that point tell.
FARFOLD_WORKER void split_large_cells(const Splits& splits, std::int64_t place,
                                      std::int64_t leaf_size, int least_level) {
  const int last = std::max(splits.curve.last_above(leaf_size, place), least_level - 1);
  if (last < 0) return;
  const int first = place == 0 ? 0 : splits.curve.common_level(place - 1, place) + 1;
  for (int level = first; level <= last && level < splits.depth; ++level)
    split(splits, level, place);
}

/// The flag that a point raises, or `flag_count`.
FARFOLD_WORKER Flag flag_at(const Curve& curve, const PointKey& key, const std::int32_t* order,
                            std::int64_t place, std::int64_t leaf_size) {
  if (place == 0 || curve.common_level(place - 1, place) < max_level) return flag_count;
  if (coincide(key.points, order[place - 1], order[place])) {
    const std::int64_t last = place + least_heap - 2;
    return last < curve.size && coincide(key.points, order[place], order[last]) ? has_heaps
                                                                                : flag_count;
  }
  const std::int64_t excess = curve.cell_begin(place, max_level, leaf_size) + leaf_size;
  return excess < curve.size && curve.common_level(place, excess) == max_level &&
                 key.differ(order[place - 1], order[place])
             ? crowded
             : flag_count;
}

/// A cell of more than `heavy` points holds a place that is a multiple of that number. The first
/// such place serves it.
FARFOLD_WORKER void split_beside_heavy_cells(const Splits& splits, const Task& task,
                                             std::int64_t heavy, int least_level, int eager_level,
                                             const Periodicity& periodicity) {
  if (task.first == task.end) return;
  const Curve& curve = splits.curve;
  const std::int64_t place = task.item * heavy;
  const int first = place == 0 ? 1 : curve.common_level(place - heavy, place) + 1;
  for (int level = std::max(std::max(first, least_level), eager_level); level < splits.depth;
       ++level) {
    if (curve.last_above(heavy, curve.cell_begin(place, level, heavy)) < level) return;
    split_around(splits, periodicity, curve.cell(place, level), task, 0, eager_level);
  }
}

/// Few targets stay in a coarse cell, where their near pairs cost less than a family would. No cell
/// of `sparse_level` holds more than `few`, which spares most of the sources' families the search.
void split_beside_sources(Workspace& workspace, Splits splits, SourceTree sources,
                          const TreeRules& rules, std::int64_t few) {
  const auto sparse_level =
      -minima<1>(workspace, splits.curve.size, [=] FARFOLD_WORKER(std::int64_t place) {
        return Counts<1>{-1 - splits.curve.last_above(few, place)};
      })[0];
  const double coarse_pairs = rules.coarse_pairs;
  const auto leaf_size = static_cast<double>(rules.leaf_size);
  const int eager_level = rules.eager_level;
  const int least_level = rules.least_level;
  const Periodicity periodicity = rules.periodicity;
  for_each(workspace, 27 * sources.families, [=] FARFOLD_WORKER(std::int64_t i) {
    const Task task = task_of(i, 27);
    const Parent& parent = sources.parents[task.item];
    if (task.first == task.end || parent.level <= least_level) return;
    const std::int32_t* const bounds = sources.branches[task.item].bounds;
    const double targets = coarse_pairs / (bounds[8] - bounds[0]);
    const double limit = parent.level <= eager_level && targets < leaf_size ? leaf_size
                         : targets < least_targets                          ? 0
                                                                            : targets;
    if (limit >= static_cast<double>(parent.level > sparse_level ? few : splits.curve.size)) return;
    split_around(splits, periodicity, {parent.level - 1, parent.x, parent.y, parent.z}, task,
                 static_cast<std::int64_t>(limit), eager_level);
  });
}

FARFOLD_WORKER int count_ones_in(const std::uint32_t* block, int words) {
  int ones = 0;
  for (int word = 0; word < block_words; ++word) ones += word < words ? count_ones(block[word]) : 0;
  return ones;
}

struct ClearWords {
  std::uint32_t* words;

  FARFOLD_WORKER void operator()(std::int64_t word) const { words[word] = 0; }
};

/// One attempt at the splits of a curve, whose bits and flags are clear. Returns the flags.
std::array<bool, flag_count> split_cells(Workspace& workspace, PointKey key, const TreeRules& rules,
                                         const SourceTree* sources, const std::int32_t* order,
                                         Splits& result) {
  const NvtxRange range("tree: split");
  Splits splits = result;
  const std::int64_t size = splits.curve.size;
  const std::int64_t words = splits.depth * splits.row;
  // Separate targets are not split for their number, but are sparse where no cell has more.
  const std::int64_t few =
      std::min(size, sources == nullptr ? rules.leaf_size
                                        : std::max<std::int64_t>(rules.leaf_size / 4, least_heap));
  const std::int64_t leaf_size = sources == nullptr ? few : size;
  const std::int64_t heavy = sources == nullptr ? rules.heavy_leaves * few : 0;
  const int least_level = rules.least_level;
  const Periodicity periodicity = rules.periodicity;
  const int eager_level = rules.eager_level;
  const std::int64_t places = heavy == 0 ? 0 : ceil_div(size, heavy);
  const auto beside_heavy_cells = [=] FARFOLD_WORKER(std::int64_t call) {
    split_beside_heavy_cells(splits, task_of(call, 32), heavy, least_level, eager_level,
                             periodicity);
  };
  const auto at_points = [=] FARFOLD_WORKER(std::int64_t place) {
    if (splits.curve.is_plain(place, leaf_size, least_level)) return;
    split_large_cells(splits, place, leaf_size, least_level);
    const Flag flag = flag_at(splits.curve, key, order, place, few);
    if (flag != flag_count) raise_flag(splits.bits[words + flag]);
  };
  for_each(workspace, Loop{32 * places, beside_heavy_cells}, Loop{size, at_points});
  if (sources != nullptr) split_beside_sources(workspace, splits, *sources, rules, few);

  auto* const found = workspace.take_result<Counts<flag_count + max_level + 1>>();
  splits.ranks = scan<Ranks>(
      workspace, words / block_words,
      [=] FARFOLD_WORKER(std::int64_t block) {
        return Ranks::Values{count_ones_in(splits.bits + block * block_words, block_words)};
      },
      [=] FARFOLD_WORKER(const Ranks& ranks, int entry) -> std::int64_t {
        if (entry < flag_count) return splits.bits[words + entry];
        return 1 + ranks.wide_before(std::min(entry - flag_count, splits.depth) * splits.row /
                                     block_words);
      },
      found);
  workspace.wait();
  require_few_cells(found->back(), rules);
  std::copy(found->begin() + flag_count, found->end(), splits.level_begin.begin() + 1);
  result = splits;
  return {(*found)[crowded] != 0, (*found)[has_heaps] != 0};
}

/// The family of the cell of `level` that begins at `first_point`, or -1 if it is not split.
FARFOLD_WORKER std::int32_t family_of(const Splits& splits, int level, std::int64_t first_point) {
  if (level == splits.depth) return -1;
  const std::int64_t word = level * splits.row + first_point / 32;
  const std::uint32_t until = splits.bits[word] << (31 - first_point % 32);
  const std::int32_t family = splits.ranks.before(word / block_words) + count_ones(until) +
                              count_ones_in(splits.bits + word / block_words * block_words,
                                            static_cast<int>(word % block_words));
  return until >> 31 == 0 ? -1 : family;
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
  std::fill(splits.level_begin.begin() + 1, splits.level_begin.end(), 1);
  if (points.size == 0) return splits;
  const PointKey key{points, rules.root};
  // Most trees end within the 21 levels of one word.
  for (int words = sources != nullptr && sources->depth > levels_per_word ? key_words : 1;;
       words = key_words) {
    Workspace::Frame attempt(workspace);
    const int reach = std::min(rules.deepest_level, levels_per_word * words);
    splits.depth = std::max(sources != nullptr ? sources->depth : reach, rules.least_level);
    splits.row = round_up(ceil_div(points.size, 32), block_words);
    const std::int64_t bit_words = splits.depth * splits.row + flag_count;
    auto* const keys = workspace.take<std::uint64_t>(words * points.size, "the keys of the points");
    splits.bits = workspace.take<std::uint32_t>(bit_words, "splitting cells");
    const Loop clear{bit_words, ClearWords{splits.bits}};
    {
      const NvtxRange range("tree: sort");
      sort_by_words(workspace, points.size, key, key_words - words, key_words - 1, keys, order,
                    clear);
      splits.curve = trace_curve(workspace, key, order, points.size, 1, words, keys);
    }
    const auto flags = split_cells(workspace, key, rules, sources, order, splits);
    if (flags[crowded] && rules.deepest_level > levels_per_word * words) continue;
    if (flags[has_heaps] && heaps != nullptr) {
      *heaps = find_heaps(workspace, splits.curve, points, order);
      splits.curve = trace_curve(workspace, key, order, heaps->copies.begin, 0, words, keys);
      for_each(workspace, clear);
      split_cells(workspace, key, rules, sources, order, splits);
    }
    const LevelBegin& level_begin = splits.level_begin;
    while (splits.depth > 0 && level_begin[splits.depth] == level_begin.back()) --splits.depth;
    attempt.keep();
    return splits;
  }
}

void write_families(Workspace& workspace, const Splits& splits, Parent* parents, Branch* branches,
                    const Gathering& gathering) {
  const NvtxRange range("tree: families");
  const std::int64_t blocks = splits.depth * splits.row / block_words;
  for_each(workspace, blocks + 1, [=] FARFOLD_WORKER(std::int64_t block) {
    if (block == blocks) {
      parents[0] = {};
      branches[0] = {{}, {}, -1};
      return;
    }
    std::int32_t family = 1 + splits.ranks.before(block);
    const std::int32_t end = 1 + splits.ranks.before(block + 1);
    if (family == end) return;
    const auto level = static_cast<int>(block * block_words / splits.row);
    std::int64_t word = block * block_words;
    for (std::uint32_t bits = splits.bits[word]; family < end; bits &= bits - 1, ++family) {
      while (bits == 0) bits = splits.bits[++word];
      const std::int64_t first =
          (word - level * splits.row) * 32 + 63 - leading_zeros(bits & -bits);
      const Cell cell = splits.curve.cell(first, level);
      parents[family] = {cell.x, cell.y, cell.z, level + 1, 0};
      branches[family].bounds[0] = static_cast<std::int32_t>(first);
    }
  });
  const std::int32_t families = splits.level_begin.back();
  const auto bound_octants = [=] FARFOLD_WORKER(std::int64_t call) {
    const Task task = task_of(call, 9);
    if (task.first == task.end) return;
    const Curve& curve = splits.curve;
    const auto family = static_cast<std::int32_t>(task.item);
    const Parent parent = {parents[family].x, parents[family].y, parents[family].z,
                           parents[family].level, 0};
    Branch& branch = branches[family];
    const std::int32_t first = branch.bounds[0];
    const std::int32_t end = family + 1 < families && parents[family + 1].level == parent.level
                                 ? branches[family + 1].bounds[0]
                                 : static_cast<std::int32_t>(curve.size);
    std::uint32_t occupied = 0;
    for (int octant = task.first; octant < task.end; ++octant) {
      // The root's family has only its octant 0. A ninth octant begins after the eighth.
      Curve::Found found = {octant == 0 ? first : end, octant == 0 && first < end};
      if (family != 0)
        found = curve.find(parent.child(octant < 8 ? octant : 7), 0, first, end, octant == 8);
      if (octant > 0) branch.bounds[octant] = found.first;
      if (octant == 8) break;
      occupied |= found.exceeds ? 1U << octant : 0;
      const std::int32_t child = found.exceeds ? family_of(splits, parent.level, found.first) : -1;
      branch.children[octant] = child;
      if (child >= 0) branches[child].parent_box = 8 * family + octant;
    }
    atomic_or(parents[family].children, occupied);
  };
  // The searches wait for memory, and leave room for the copy.
  for_each(workspace, Loop{std::int64_t{9} * families, bound_octants},
           Loop{gathering.to.size, [=] FARFOLD_WORKER(std::int64_t place) {
#ifndef __CUDACC__
                  const std::int64_t ahead =
                      gathering.order[std::min(place + 32, gathering.to.size - 1)];
                  __builtin_prefetch(static_cast<const char*>(gathering.from.first) +
                                     ahead * (gathering.from.is_float ? 12 : 24));
#endif
                  store(gathering.to, place, gathering.from[gathering.order[place]]);
                }});
}

}  // namespace farfold::detail::FARFOLD_BACKEND

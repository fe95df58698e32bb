// Grows a `PointTree` from the root, a level at a time.

#include <algorithm>

#include "core/fail.hpp"
#include "fmm/geometry/portable/boxes.hpp"
#include "fmm/geometry/portable/find_heaps.hpp"
#include "tree/portable/curve.hpp"

namespace farfold::detail::FARFOLD_BACKEND {
namespace {

/// A cell with this many times the leaf size has its neighbours split too, however few points they
/// hold. That bounds the near pairs of every point.
constexpr std::int64_t heavy_leaves = 4;
/// A family's expansions cost about as much as this many near pairs, in squares of the leaf size.
constexpr double pairs_a_family = 27;
/// On a GPU one warp sums a cell's near pairs. With more than these it outlasts all other work.
constexpr double pairs_a_warp = 2e5;
/// Fewer targets cost the near field as much as these.
constexpr int least_targets = 4;
/// Keeps the indices of boxes and bounds within 32 bits.
constexpr std::int64_t most_families = max_cells / 8;

/// What points with one key may be: more than a leaf of points that differ, or a heap.
enum Tie { crowd, heap, tie_kinds };

Counts<tie_kinds> count_ties(Workspace& workspace, Curve curve, PointKey key,
                             const std::int32_t* order, std::int64_t leaf_size) {
  return tally<tie_kinds>(workspace, curve.size - 1, [=] FARFOLD_WORKER(std::int64_t place) {
    if (curve.keys[place] != curve.keys[place + 1]) return Vote{crowd, 0};
    const std::int64_t last = place + least_heap - 1;
    if (coincide(key.points, order[place], order[place + 1])) {
      const bool many = last < curve.size && coincide(key.points, order[place], order[last]);
      return Vote{heap, many ? 1 : 0};
    }
    const bool crowded = curve.holds_more_than(leaf_size, place, max_level) &&
                         key.differ(order[place], order[place + 1]);
    return Vote{crowd, crowded ? 1 : 0};
  });
}

/// The curve through the first `size` points in `order`.
Curve trace_curve(Workspace& workspace, PointKey key, int words, const std::int32_t* order,
                  std::int64_t size) {
  auto* const keys = workspace.take<std::uint64_t>(words * size, "the keys of the points");
  for_each(workspace, words * size, [=] FARFOLD_WORKER(std::int64_t i) {
    keys[i] = key(order[i % size], top_word - static_cast<int>(i / size));
  });
  return {keys, words, size};
}

/// Fills the tree's order and heaps, and returns the curve through the points of its cells.
Curve sort_for_tree(Workspace& workspace, PointArray points, const TreeRules& rules,
                    const PointTree* sources, PointTree& tree) {
  if (points.size == 0) return {nullptr, 1, 0};
  std::int32_t* const order = tree.order.data();
  const PointKey key{points, rules.root};
  const bool deep = (sources != nullptr ? sources->depth() : rules.deepest_level) > levels_per_word;
  Curve curve = sort_points(workspace, key, deep && sources != nullptr ? key_words : 1, order);
  // Where the root may not split, all pairs are near wherever the points lie.
  if (rules.deepest_level == 0) return curve;
  Counts<tie_kinds> ties = count_ties(workspace, curve, key, order, rules.leaf_size);
  if (deep && curve.words == 1 && ties[crowd] != 0) {
    curve = sort_points(workspace, key, key_words, order);
    ties = count_ties(workspace, curve, key, order, rules.leaf_size);
  }
  if (ties[heap] == 0) return curve;
  tree.near.heaps = find_heaps(workspace, curve, points, order);
  return trace_curve(workspace, key, curve.words, order, tree.near.heaps.copies.begin);
}

template <class T>
void enlarge(Workspace& workspace, Buffer<T>& array, std::int64_t size) {
  Buffer<T> larger(workspace.device(), size, "the tree");
  copy_bytes(workspace.device(), larger.data(), array.data(), array.bytes(), workspace.stream());
  array = std::move(larger);
}

void reserve_families(Workspace& workspace, PointTree& tree, std::int64_t count) {
  enlarge(workspace, tree.bounds, 9 * count);
  enlarge(workspace, tree.children, 8 * count);
  enlarge(workspace, tree.parent_boxes, count);
  enlarge(workspace, tree.leaves_beside, count);
  enlarge(workspace, tree.families->levels, count);
  enlarge(workspace, tree.lists->neighbours, 27 * count);
}

using Growth = TreeArrays<PointTree>;

/// The root is octant 0 of family 0. With a period no family has neighbours, down to the top
/// cells'.
void plant_root(Workspace& workspace, Growth tree, std::int32_t points, bool periodic) {
  for_each(workspace, 27, [=] FARFOLD_WORKER(std::int64_t i) {
    tree.neighbours[i] = i == centre && !periodic ? 0 : -1;
    if (i < 9) tree.bounds[i] = i == 0 ? 0 : points;
    if (i != 0) return;
    tree.parents[0] = -1;
    tree.leaves_beside[0] = 0;
    tree.levels[0] = 0;
  });
}

/// The most near pairs of a cell of separate targets with the split cells around it.
double most_coarse_pairs(const Device& device, std::int64_t leaf_size) {
  const auto leaf = static_cast<double>(leaf_size);
  const double even = pairs_a_family * leaf * leaf;
  return device.is_cuda() ? std::min(even, pairs_a_warp) : even;
}

struct SplitRule {
  Boxes tree;
  Boxes sources;
  bool follows_sources;
  Curve curve;
  std::int64_t leaf_size;
  double coarse_pairs;
  bool splits_all;

  /// Points with one key cannot be told apart by splitting.
  [[nodiscard]] FARFOLD_WORKER bool holds_more_than(std::int64_t limit, std::int32_t box) const {
    const SourceRun run = tree.points(box);
    return run.end - run.begin > limit && curve.common_level(run.begin, run.end - 1) < max_level;
  }

  [[nodiscard]] FARFOLD_WORKER bool source_splits(std::int32_t box) const {
    if (holds_more_than(leaf_size, box)) return true;
    bool beside_heavy = false;
    for (int neighbour = 0; neighbour < 27; ++neighbour) {
      const std::int32_t other = tree.colleague(box, neighbour);
      beside_heavy |= other >= 0 && holds_more_than(heavy_leaves * leaf_size, other);
    }
    return beside_heavy;
  }

  /// Few targets stay in a coarse cell, where their near pairs cost less than a family would.
  [[nodiscard]] FARFOLD_WORKER bool target_splits(std::int32_t box) const {
    double split_sources = 0;
    for (int neighbour = 0; neighbour < 27; ++neighbour) {
      const std::int32_t other = tree.colleague(box, neighbour);
      if (other >= 0 && sources.children[other] >= 0) split_sources += sources.count(other);
    }
    const double targets = tree.count(box) < least_targets ? least_targets : tree.count(box);
    return targets * split_sources > coarse_pairs;
  }

  FARFOLD_WORKER bool operator()(std::int32_t box) const {
    if (tree.count(box) == 0) return false;
    return splits_all || (follows_sources ? target_splits(box) : source_splits(box));
  }
};

/// Fills `ranks` with the split boxes up to and including each, and returns their number.
std::int32_t rank_splits(Workspace& workspace, SplitRule rule, std::int32_t first_box,
                         std::int32_t boxes, std::int32_t* ranks) {
  for_each(workspace, boxes, [=] FARFOLD_WORKER(std::int64_t i) {
    ranks[i] = rule(first_box + static_cast<std::int32_t>(i)) ? 1 : 0;
  });
  running_sum(workspace, ranks, boxes);
  return workspace.read(ranks + boxes - 1);
}

void add_families(Workspace& workspace, Growth tree, std::int32_t first_box, std::int32_t boxes,
                  const std::int32_t* ranks, int level) {
  const std::int32_t first_family = (first_box + boxes) / 8;
  for_each(workspace, boxes, [=] FARFOLD_WORKER(std::int64_t i) {
    const std::int32_t before = i == 0 ? 0 : ranks[i - 1];
    const std::int32_t family = ranks[i] == before ? -1 : first_family + before;
    tree.children[first_box + i] = family;
    if (family < 0) return;
    tree.parents[family] = first_box + static_cast<std::int32_t>(i);
    tree.levels[family] = static_cast<std::uint8_t>(level);
    tree.leaves_beside[family] = 0;
  });
}

/// The first of a cell's points that lies in `octant` or a later one.
FARFOLD_WORKER std::int32_t octant_begin(const Curve& curve, SourceRun cell, int level,
                                         int octant) {
  while (cell.begin < cell.end) {
    const std::int32_t middle = cell.begin + (cell.end - cell.begin) / 2;
    const bool before = curve.octant(middle, level) < octant;
    cell.begin = before ? middle + 1 : cell.begin;
    cell.end = before ? cell.end : middle;
  }
  return cell.begin;
}

/// As `Boxes::colleague`, for a top cell of a periodic box.
FARFOLD_WORKER std::int32_t wrapped_colleague(const SplitRule& rule, const Periodicity& periodicity,
                                              std::int32_t box, int neighbour) {
  const int top = periodicity.level;
  const Cell cell = rule.tree.cell_in(box, top);
  const Offset d = neighbour_step(neighbour);
  return rule.sources.box_of({top, periodicity.wrap(cell.x + d.x, top, 0),
                              periodicity.wrap(cell.y + d.y, top, 1),
                              periodicity.wrap(cell.z + d.z, top, 2)});
}

/// Finds the 9 bounds and the 27 neighbours of each new family.
void describe_families(Workspace& workspace, Growth growth, SplitRule rule, std::int32_t first,
                       std::int32_t count, int level, Periodicity periodicity) {
  const bool below_top = periodicity.is_set() && level == periodicity.level + 1;
  for_each(workspace, std::int64_t{36} * count, [=] FARFOLD_WORKER(std::int64_t i) {
    const std::int64_t family = first + i / 36;
    const auto task = static_cast<int>(i % 36);
    const std::int32_t parent = growth.parents[family];
    if (task < 9) {
      growth.bounds[9 * family + task] =
          octant_begin(rule.curve, rule.tree.points(parent), level, task);
      return;
    }
    const int neighbour = task - 9;
    const std::int32_t other = below_top ? wrapped_colleague(rule, periodicity, parent, neighbour)
                                         : rule.tree.colleague(parent, neighbour);
    growth.neighbours[27 * family + neighbour] = other < 0 ? -1 : rule.sources.children[other];
    if (other >= 0 && rule.sources.is_leaf(other)) {
      atomic_or(growth.leaves_beside[family], 1U << neighbour);
    }
  });
}

}  // namespace

void grow_tree(Workspace& workspace, PointArray points, bool as_float, const TreeRules& rules,
               const PointTree* sources, PointTree& tree) {
  const Workspace::Frame frame(workspace);
  const Device& device = workspace.device();
  tree.families = std::make_shared<Families>();
  tree.lists = std::make_shared<Lists>();
  tree.points = {nullptr, as_float, points.size};
  tree.point_storage = {device, static_cast<std::size_t>(tree.points.bytes()), "the points"};
  tree.points.first = tree.point_storage.data();
  tree.order = {device, static_cast<std::size_t>(points.size), "the points' order"};
  std::int64_t capacity = std::min(256 + 3 * points.size / (2 * rules.leaf_size), most_families);
  if (sources != nullptr) capacity = 256 + sources->families->level_begin.back() * 5 / 4;
  reserve_families(workspace, tree, capacity);

  const Curve curve = sort_for_tree(workspace, points, rules, sources, tree);
  gather_points(workspace, points, tree.order.data(), tree.points);
  plant_root(workspace, Growth(tree), static_cast<std::int32_t>(curve.size),
             rules.periodicity.is_set());
  const auto rule = [&](int level) {
    return SplitRule{Boxes(tree),
                     Boxes(sources != nullptr ? *sources : tree),
                     sources != nullptr,
                     curve,
                     rules.leaf_size,
                     most_coarse_pairs(device, rules.leaf_size),
                     level < rules.least_level};
  };

  auto& level_begin = tree.families->level_begin;
  std::fill(level_begin.begin() + 1, level_begin.end(), 1);
  for (int level = 0;; ++level) {
    const Workspace::Frame level_frame(workspace);
    const std::int32_t end = level_begin[level + 1];
    const std::int32_t first_box = 8 * level_begin[level];
    const std::int32_t boxes = 8 * end - first_box;
    auto* ranks = workspace.take<std::int32_t>(boxes, "splitting cells");
    const std::int32_t count = level == rules.deepest_level
                                   ? 0
                                   : rank_splits(workspace, rule(level), first_box, boxes, ranks);
    if (count == 0) return workspace.fill(tree.children.data() + first_box, boxes, 0xff);
    if (end + count > most_families) {
      fail(ErrorCode::invalid_argument, "leaf_size ", rules.leaf_size, " gives more than ",
           most_families, " families of cells, which is the limit");
    }
    if (end + count > capacity) {
      capacity = std::int64_t{end + count} * 3 / 2;
      reserve_families(workspace, tree, capacity);
    }
    add_families(workspace, Growth(tree), first_box, boxes, ranks, level + 1);
    describe_families(workspace, Growth(tree), rule(level), end, count, level + 1,
                      rules.periodicity);
    std::fill(level_begin.begin() + level + 2, level_begin.end(), end + count);
  }
}

}  // namespace farfold::detail::FARFOLD_BACKEND

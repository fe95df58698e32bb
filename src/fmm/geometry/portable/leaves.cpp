// Builds a `PointTree`: numbers the cells and leaves of an adaptive tree, and lists the near field
// of each leaf.

#include <algorithm>
#include <cmath>
#include <iterator>
#include <limits>

#include "core/arithmetic.hpp"
#include "core/fail.hpp"
#include "core/nvtx_range.hpp"
#include "fmm/geometry/point_tree.hpp"
#include "fmm/geometry/portable/near_cells.hpp"
#include "team.hpp"
#include "tree/build_lists.hpp"
#include "tree/portable/builder.hpp"
#include "tree/portable/link.hpp"
#include "tree/portable/store.hpp"

namespace farfold::detail::FARFOLD_BACKEND {
namespace {

// A leaf's targets are cut into groups of one size, and the last may take a few more. Eight lanes
// of a warp hold 32 targets; a thread gathers its sources once for as many as it can.
#ifdef __CUDACC__
constexpr int group_size = 32;
constexpr int group_slack = 8;
#else
constexpr int group_size = max_group_targets;
constexpr int group_slack = 0;
#endif

/// What each box has some of. A detached target has no near source.
enum Item { cell_item, leaf_item, group_item, run_item, detached_item, item_kinds };

using ItemSums = PrefixSums<item_kinds, 256>;

struct Numbering {
  ItemSums sums;
  std::int32_t boxes;
  Counts<item_kinds> totals;

  /// How many items of a kind the boxes before `box` have.
  [[nodiscard]] FARFOLD_WORKER std::int32_t before(Item kind, std::int32_t box) const {
    return sums.before(box, kind);
  }

  [[nodiscard]] FARFOLD_WORKER std::int32_t box_of(Item kind, std::int32_t item) const {
    return partition_point(1, boxes, [&](std::int32_t box) { return before(kind, box) <= item; }) -
           1;
  }
};

FARFOLD_HOST_DEVICE int groups_of(std::int32_t points) {
  return points <= group_slack ? 1 : (points - group_slack - 1) / group_size + 1;
}

/// Waits.
Numbering number_items(Workspace& workspace, NearCells near, const PointTree& tree) {
  const std::int32_t boxes = 8 * tree.families->level_begin.back();
  auto* const totals = workspace.take_result<Counts<item_kinds>>();
  const auto count_items = [=] FARFOLD_WORKER(std::int64_t i) -> ItemSums::Values {
    const auto box = static_cast<std::int32_t>(i);
    const std::int32_t points = near.targets.count(box);
    if (!near.targets.is_leaf(box)) return {points > 0 ? 1 : 0};
    if (near.neighbours == nullptr) return {1, 1};
    const int runs = near.list(box, nullptr);
    return {1, 1, groups_of(points), runs,
            runs == 0 ? near.heaps.with_copies(near.targets.points(box)) : 0};
  };
  const ItemSums sums = scan<ItemSums>(
      workspace, boxes, count_items,
      [=] FARFOLD_WORKER(const ItemSums& all, int kind) { return all.wide_before(boxes, kind); },
      totals);
  workspace.wait();
  if ((*totals)[run_item] > std::numeric_limits<std::int32_t>::max()) {
    fail(ErrorCode::invalid_argument, "the near field has ", (*totals)[run_item],
         " pairs of cells, which is past the limit: raise leaf_size");
  }
  return {sums, boxes, *totals};
}

/// A tree's arrays of cells and leaves, to write to.
struct CellArrays {
  CellArrays(const Device& device, const RootCube& cube, const Counts<item_kinds>& totals,
             PointTree& tree)
      : root(cube),
        inverse_halves{2 / cube.sides()[0], 2 / cube.sides()[1], 2 / cube.sides()[2]},
        points(tree.points) {
    const auto make = [&]<class T>(Buffer<T>& array, std::size_t size) {
      return (array = {device, size, "the cells"}).data();
    };
    Families& families = *tree.families;
    families.cell_count = totals[cell_item];
    cells = make(families.cells, 8 * tree.parents.size());
    boxes = make(families.boxes, totals[cell_item]);
    levels = make(families.levels, tree.parents.size());
    parent_cells = make(tree.parent_cells, tree.parents.size());
    leaves = make(tree.leaves, totals[leaf_item]);
  }

  [[nodiscard]] FARFOLD_WORKER Leaf leaf(std::int32_t cell, int level, SourceRun run,
                                         const Point& first) const {
    Leaf made{cell, run.begin, run.end - run.begin, {}, {}};
    FARFOLD_UNROLL_INNERMOST
    for (int axis = 0; axis < 3; ++axis) {
      made.place[axis] = root.place(first, level, axis);
      made.inverse_half_width[axis] =
          inverse_halves[axis] * static_cast<double>(std::int64_t{1} << level);
    }
    return made;
  }

  RootCube root;
  Point inverse_halves;
  PointArray points;
  std::int32_t *cells, *boxes, *parent_cells;
  std::uint8_t* levels;
  Leaf* leaves;
};

/// Likewise those of its near field.
struct NearArrays {
  NearArrays() = default;
  NearArrays(const Device& device, const Counts<item_kinds>& totals, std::size_t points,
             NearLists& lists) {
    const auto make = [&]<class T>(Buffer<T>& array, std::size_t size) {
      return (array = {device, size, "the near lists"}).data();
    };
    lists.detached = totals[detached_item];
    leaf_of = make(lists.leaf_of, points);
    runs = make(lists.runs, totals[run_item]);
    groups = make(lists.groups, totals[group_item]);
  }

  std::int32_t* leaf_of = nullptr;
  SourceRun* runs = nullptr;
  TargetGroup* groups = nullptr;
};

/// One of a leaf's groups, which share the runs from `first_run` up to `end_run`.
FARFOLD_WORKER TargetGroup group_of(SourceRun leaf, std::int32_t part, std::int32_t first_run,
                                    std::int32_t end_run) {
  const std::int32_t first = leaf.begin + part * group_size;
  const std::int32_t end =
      part + 1 == groups_of(leaf.end - leaf.begin) ? leaf.end : first + group_size;
  return {first, end - first, first_run, end_run - first_run, first};
}

/// A call for each box.
struct WriteCells {
  CellArrays to;
  Boxes boxes;
  const Parent* parents;
  Numbering numbers;
  int top_level;
  std::int32_t first_top;  ///< the first box of that level
  TopCell* top;            ///< [box - first_top], or null

  FARFOLD_WORKER void operator()(std::int64_t call) const {
    const auto box = static_cast<std::int32_t>(call);
    const int level = parents[box / 8].level;
    if (box % 8 == 0) {
      to.levels[box / 8] = static_cast<std::uint8_t>(level);
      to.parent_cells[box / 8] = box == 0 ? -1 : numbers.before(cell_item, boxes.parent(box));
    }
    const std::int32_t cell = boxes.count(box) == 0 ? -1 : numbers.before(cell_item, box);
    to.cells[box] = cell;
    if (cell >= 0) to.boxes[cell] = box;
    if (top != nullptr && level == top_level) {
      const Cell place = parents[box / 8].child(box % 8);
      top[box - first_top] = {
          cell,
          {static_cast<std::int32_t>(place.x), static_cast<std::int32_t>(place.y),
           static_cast<std::int32_t>(place.z)}};
    }
    if (!boxes.is_leaf(box)) return;
    const SourceRun run = boxes.points(box);
    to.leaves[numbers.before(leaf_item, box)] = to.leaf(cell, level, run, to.points[run.begin]);
  }
};

/// Writes the near field of trees that have one, beside any other `loops`.
template <class... Bodies>
void write_near_field(Workspace& workspace, NearCells near, Numbering numbers, NearArrays to,
                      const Loop<Bodies>&... loops) {
  const auto groups = static_cast<std::int32_t>(numbers.totals[group_item]);
  const auto write_runs = [=] FARFOLD_WORKER(std::int64_t call) {
    const auto box = static_cast<std::int32_t>(call);
#ifdef __CUDACC__
    // Scattered writes are slow unless the cache has their lines, so the warp first fills those.
    const int first = numbers.before(run_item, box / 32 * 32);
    const int end = numbers.before(run_item, std::min(box / 32 * 32 + 32, numbers.boxes));
    fill_together(&to.runs[first].begin, box % 32 == 0 ? 2 * (end - first) : 0, 0);
#endif
    if (box < numbers.boxes && near.targets.is_leaf(box))
      near.list(box, to.runs + numbers.before(run_item, box));
  };
  const auto write_groups = [=] FARFOLD_WORKER(std::int64_t call) {
    const auto index = static_cast<std::int32_t>(call < groups ? call : groups - 1);
    const std::int32_t box = numbers.box_of(group_item, index);
    const TargetGroup group =
        group_of(near.targets.points(box), index - numbers.before(group_item, box),
                 numbers.before(run_item, box), numbers.before(run_item, box + 1));
    if (call < groups) to.groups[index] = group;
    fill_together(to.leaf_of + group.first_target, call < groups ? group.targets : 0,
                  numbers.before(leaf_item, box));
  };
  for_each(workspace, Loop{to.runs == nullptr ? 0 : round_up(numbers.boxes, 32), write_runs},
           Loop{round_up(groups, 32), write_groups}, loops...);
  const HeapView heaps = near.heaps;
  for_each(workspace, heaps.copies.end - heaps.copies.begin, [=] FARFOLD_WORKER(std::int64_t i) {
    const auto copy = static_cast<std::int32_t>(heaps.copies.begin + i);
    to.leaf_of[copy] = to.leaf_of[heaps.original(copy)];
  });
}

void make_families(const Device& device, const LevelBegin& level_begin, PointTree& tree) {
  tree.families->level_begin = level_begin;
  tree.parents = {device, static_cast<std::size_t>(level_begin.back()), "the tree"};
  tree.branches = {device, tree.parents.size(), "the tree"};
  if (tree.lists) tree.lists->neighbours = {device, 27 * tree.parents.size(), "the tree"};
}

/// A tree that is only its root needs no order, and the host knows all its sizes.
void build_root(Workspace& workspace, PointArray points, const RootCube& root,
                const PointTree* sources, PointTree& tree) {
  const Device& device = workspace.device();
  make_families(device, begin_levels(Counts<max_level + 1>{1}), tree);
  const auto size = static_cast<std::int32_t>(points.size);
  const auto near_sources = static_cast<std::int32_t>(sources ? sources->points.size : 0);
  const int runs = near_sources != 0 ? 1 : 0;
  const Counts<item_kinds> totals = {1, 1, groups_of(size), runs, runs == 0 ? size : 0};
  const CellArrays to(device, root, totals, tree);
  const NearArrays near = sources ? NearArrays(device, totals, size, tree.near) : NearArrays();
  if (sources != nullptr) tree.lists->levels[0].targets = 1;
  std::int32_t* const neighbours = sources ? tree.lists->neighbours.data() : nullptr;
  std::int32_t* const order = tree.order.data();
  Parent* const parent = tree.parents.data();
  Branch* const branch = tree.branches.data();
  const auto write_root = [=] FARFOLD_WORKER(std::int64_t /*only*/) {
    *parent = {0, 0, 0, 0, 1};
    branch->bounds[0] = 0;
    branch->parent_box = to.parent_cells[0] = -1;
    for (int octant = 0; octant < 8; ++octant) {
      branch->bounds[octant + 1] = size;
      branch->children[octant] = -1;
      to.cells[octant] = octant == 0 ? 0 : -1;
    }
    to.boxes[0] = to.levels[0] = 0;
    to.leaves[0] = to.leaf(0, 0, {0, size}, points[0]);
    for (int i = 0; neighbours != nullptr && i < 27; ++i) neighbours[i] = i == 13 ? 0 : -1;
    if (runs != 0) near.runs[0] = {0, near_sources};
  };
  for_each(workspace, Loop{1, write_root}, Loop{size, [=] FARFOLD_WORKER(std::int64_t call) {
                                                  const auto i = static_cast<std::int32_t>(call);
                                                  store(to.points, i, points[i]);
                                                  order[i] = i;
                                                  if (near.leaf_of == nullptr) return;
                                                  near.leaf_of[i] = 0;
                                                  if (i < groups_of(size))
                                                    near.groups[i] =
                                                        group_of({0, size}, i, 0, runs);
                                                }});
  workspace.wait();
}

/// Fills the tree's points, order, heaps and families.
void grow_tree(Workspace& workspace, PointArray points, const TreeRules& rules,
               const PointTree* sources, Heaps* heaps, PointTree& tree) {
  const Workspace::Frame frame(workspace);
  const bool follows = sources != nullptr && sources != &tree;
  const SourceTree followed =
      follows ? SourceTree{sources->parents.data(), sources->branches.data(),
                           sources->families->level_begin.back(), sources->depth()}
              : SourceTree{};
  const Splits splits = choose_splits(workspace, points, rules, follows ? &followed : nullptr,
                                      tree.order.data(), heaps);
  make_families(workspace.device(), splits.level_begin, tree);
  write_families(workspace, splits, tree.parents.data(), tree.branches.data(),
                 {points, tree.points, tree.order.data()});
}

/// As yet without their neighbours.
std::shared_ptr<Lists> lists_between(const Device& device, const PointTree& senders,
                                     const PointTree& receivers, const Periodicity& periodicity) {
  auto lists = std::make_shared<Lists>();
  lists->device = device;
  lists->sources = senders.families;
  lists->targets = receivers.families;
  lists->periodicity = periodicity;
  return lists;
}

void build(Workspace& workspace, PointArray points, bool as_float, const TreeRules& rules,
           const PointTree* sources, Heaps* heaps, PointTree& tree) {
  const Workspace::Frame frame(workspace);
  const Device& device = workspace.device();
  tree.points = {nullptr, as_float, points.size};
  tree.point_storage = {device, static_cast<std::size_t>(tree.points.bytes()), "the points"};
  tree.points.first = tree.point_storage.data();
  tree.order = {device, static_cast<std::size_t>(points.size), "the points' order"};
  tree.families = std::make_shared<Families>();
  const Periodicity& periodicity = rules.periodicity;
  if (sources != nullptr) tree.lists = lists_between(device, *sources, tree, periodicity);
  if (rules.deepest_level == 0 && points.size != 0) {
    return build_root(workspace, points, rules.root, sources, tree);
  }
  grow_tree(workspace, points, rules, sources, heaps, tree);

  const NvtxRange range("tree: cells");
  const LinkCounts* counts = nullptr;
  const NearCells near = sources == nullptr
                             ? NearCells{{tree.branches.data()}, {}, {}}
                             : find_near_cells(workspace, tree, *sources, periodicity,
                                               tree.lists->neighbours.data(), counts);
  const Numbering numbers = number_items(workspace, near, tree);
  require_few_cells(numbers.totals[cell_item], rules);
  const std::int32_t* const top_level = &tree.families->level_begin[periodicity.level];
  const std::int32_t top_boxes = periodicity.is_set() ? 8 * (top_level[1] - top_level[0]) : 0;
  static_assert(8 * max_top_cells * sizeof(TopCell) <= Readback::result_bytes / 2);
  const WriteCells cells{{device, rules.root, numbers.totals, tree},
                         near.targets,
                         tree.parents.data(),
                         numbers,
                         periodicity.level,
                         8 * top_level[0],
                         top_boxes == 0 ? nullptr : workspace.take_result<TopCell>(top_boxes)};
  write_near_field(
      workspace, near, numbers,
      sources ? NearArrays(device, numbers.totals, points.size, tree.near) : NearArrays(),
      Loop{numbers.boxes, cells});
  if (sources != nullptr) tree.lists->levels = levels_of(*counts);
  workspace.wait();
  std::copy_if(cells.top, cells.top + top_boxes, std::back_inserter(tree.families->top),
               [](const TopCell& cell) { return cell.index >= 0; });
}

}  // namespace

void build_tree(Workspace& workspace, PointArray points, bool as_float, const TreeRules& rules,
                const PointTree* sources, PointTree& tree) {
  build(workspace, points, as_float, rules, sources, &tree.near.heaps, tree);
}

void build_image_tree(Workspace& workspace, PointArray points, const TreeRules& rules,
                      const PointTree& other, ImageTree& tree) {
  build(workspace, points, false, rules, &other, nullptr, tree.points);
  const auto lists = link_trees(workspace, tree.points, other, {}, tree.near_of_others);
  drop_idle_targets(workspace, *lists);
  tree.lists_of_others = lists;
}

std::shared_ptr<Lists> link_trees(Workspace& workspace, const PointTree& senders,
                                  const PointTree& receivers, const Periodicity& periodicity,
                                  NearLists& near) {
  const Workspace::Frame frame(workspace);
  const Device& device = workspace.device();
  auto lists = lists_between(device, senders, receivers, periodicity);
  lists->neighbours = {device, 27 * receivers.parents.size(), "the tree"};
  const LinkCounts* counts = nullptr;
  const NearCells cells =
      find_near_cells(workspace, receivers, senders, periodicity, lists->neighbours.data(), counts);
  const Numbering numbers = number_items(workspace, cells, receivers);
  lists->levels = levels_of(*counts);
  write_near_field(workspace, cells, numbers,
                   NearArrays(device, numbers.totals, receivers.points.size, near));
  workspace.wait();
  return lists;
}

void write_near_columns(Workspace& workspace, const PointTree& sources, const PointTree& targets,
                        bool exclude_self, const std::int64_t* row_offsets, ColumnArray columns) {
  const TargetGroup* const groups = targets.near.groups.data();
  const SourceRun* const runs = targets.near.runs.data();
  const std::int32_t* const source_order = sources.order.data();
  const std::int32_t* const target_order = targets.order.data();
  const std::int32_t* const leaf_of = targets.near.leaf_of.data();
  const HeapView heaps = sources.near.heaps.view();
  const auto group_count = static_cast<std::int32_t>(targets.near.groups.size());
  for_each(workspace, targets.points.size, [=] FARFOLD_WORKER(std::int64_t target) {
    // The groups are in the order of their leaves, and those of one leaf share their runs.
    const TargetGroup group = groups[partition_point(0, group_count, [&](std::int32_t index) {
      return leaf_of[groups[index].first_target] < leaf_of[target];
    })];
    std::int64_t next = row_offsets[target_order[target]];
    const auto write = [&](SourceRun run) {
      for (std::int32_t source = run.begin; source < run.end; ++source) {
        if (exclude_self && source == target) continue;
        if (columns.wide) {
          static_cast<std::int64_t*>(columns.first)[next++] = source_order[source];
        } else {
          static_cast<std::int32_t*>(columns.first)[next++] = source_order[source];
        }
      }
    };
    for (std::int32_t run = group.first_run; run < group.first_run + group.runs; ++run) {
      write(runs[run]);
      write(heaps.copies_of(runs[run]));
    }
  });
}

}  // namespace farfold::detail::FARFOLD_BACKEND

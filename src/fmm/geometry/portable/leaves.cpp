// Builds a `PointTree`: numbers the cells and leaves of an adaptive tree, and lists the near field
// of each leaf.

#include <cmath>
#include <limits>

#include "core/fail.hpp"
#include "core/nvtx_range.hpp"
#include "fmm/geometry/point_tree.hpp"
#include "tree/portable/builder.hpp"
#include "tree/portable/families.hpp"
#include "tree/portable/pairs.hpp"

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

/// A tree's boxes, which may hold no points.
struct Boxes {
  const Branch* branches;

  [[nodiscard]] FARFOLD_WORKER SourceRun points(std::int32_t box) const {
    const std::int32_t* const bounds = branches[box >> 3].bounds + (box & 7);
    return {bounds[0], bounds[1]};
  }

  [[nodiscard]] FARFOLD_WORKER std::int32_t count(std::int32_t box) const {
    const SourceRun run = points(box);
    return run.end - run.begin;
  }

  [[nodiscard]] FARFOLD_WORKER bool is_leaf(std::int32_t box) const {
    return branches[box >> 3].children[box & 7] < 0 && count(box) > 0;
  }

  [[nodiscard]] FARFOLD_WORKER std::int32_t parent(std::int32_t box) const {
    return branches[box >> 3].parent_box;
  }
};

/// The sources that are near to a leaf: all 27 cells around it, and the leaves around its
/// ancestors.
struct NearCells {
  Boxes targets;
  Boxes sources;
  HeapView heaps;                            ///< of the targets
  const std::int32_t* neighbours = nullptr;  ///< null if the targets receive nothing
  /// [family]: a bit for each of the 27 source cells around its parent that is a leaf.
  std::uint32_t* leaves_beside = nullptr;

  /// The source box at one of the 27 places around a target box, or -1.
  [[nodiscard]] FARFOLD_WORKER std::int32_t colleague(std::int32_t box, int neighbour) const {
    const Offset d = neighbour_step(neighbour);
    const int a = d.x + 2 + (box >> 2 & 1);
    const int b = d.y + 2 + (box >> 1 & 1);
    const int c = d.z + 2 + (box & 1);
    const std::int32_t family =
        neighbours[std::int64_t{box >> 3} * 27 + 9 * (a >> 1) + 3 * (b >> 1) + (c >> 1)];
    return family < 0 ? -1 : 8 * family + 4 * (a & 1) + 2 * (b & 1) + (c & 1);
  }

  /// The cell that overlaps the leaf comes first, as `TargetGroup` asks.
  template <class Visit>
  FARFOLD_WORKER void each(std::int32_t leaf, Visit visit) const {
    constexpr std::uint32_t overlapping = 1U << 13;
    for (const std::uint32_t wanted : {overlapping, ~overlapping}) {
      std::uint32_t places = (1U << 27) - 1;
      for (std::int32_t box = leaf; box >= 0; box = targets.parent(box)) {
        for (places &= wanted; places != 0; places &= places - 1) {
          const std::int32_t other = colleague(box, 63 - leading_zeros(places & -places));
          if (other >= 0 && sources.count(other) > 0) visit(sources.points(other));
        }
        places = leaves_beside[box >> 3];
      }
    }
  }

  /// Joins cells that follow each other. Writes the runs unless `runs` is null, and counts them.
  FARFOLD_WORKER int list(std::int32_t leaf, SourceRun* runs) const {
    int count = 0;
    SourceRun last = {-1, -1};
    each(leaf, [&](SourceRun cell) {
      if (cell.begin != last.end) {
        ++count;
        last.begin = cell.begin;
      }
      last.end = cell.end;
      if (runs != nullptr) runs[count - 1] = last;
    });
    return count;
  }
};

NearCells find_near_cells(Workspace& workspace, const PointTree& targets, const PointTree& sources,
                          const Lists& lists) {
  const std::int64_t families = targets.families->level_begin.back();
  const NearCells near{{targets.branches.data()},
                       {sources.branches.data()},
                       targets.near.heaps.view(),
                       lists.neighbours.data(),
                       workspace.take<std::uint32_t>(families, "the near lists")};
  for_each(workspace, families, [=] FARFOLD_WORKER(std::int64_t family) {
    const std::int32_t parent = near.targets.branches[family].parent_box;
    std::uint32_t leaves = 0;
    for (int neighbour = 0; parent >= 0 && neighbour < 27; ++neighbour) {
      const std::int32_t other = near.colleague(parent, neighbour);
      if (other >= 0 && near.sources.is_leaf(other)) leaves |= 1U << neighbour;
    }
    near.leaves_beside[family] = leaves;
  });
  return near;
}

/// What each box has some of.
enum Item { cell_item, leaf_item, group_item, run_item, item_kinds };

/// The running sums of all items, kind after kind.
struct Numbering {
  const std::int32_t* sums;
  std::int32_t boxes;
  /// Of each kind, and then of the targets that have no near source.
  Counts<item_kinds + 1> totals;

  /// How many items of a kind the boxes before `box` have.
  [[nodiscard]] FARFOLD_WORKER std::int32_t before(Item kind, std::int32_t box) const {
    const std::int64_t first = std::int64_t{boxes} * kind;
    return (first + box == 0 ? 0 : sums[first + box - 1]) - (first == 0 ? 0 : sums[first - 1]);
  }

  [[nodiscard]] FARFOLD_WORKER std::int32_t box_of(Item kind, std::int32_t item) const {
    return partition_point(1, boxes, [&](std::int32_t box) { return before(kind, box) <= item; }) -
           1;
  }
};

FARFOLD_WORKER int count_items(const NearCells& near, Item kind, std::int32_t box) {
  const std::int32_t points = near.targets.count(box);
  if (kind == cell_item) return points > 0 ? 1 : 0;
  if (!near.targets.is_leaf(box)) return 0;
  if (kind == leaf_item) return 1;
  if (near.neighbours == nullptr) return 0;
  if (kind == run_item) return near.list(box, nullptr);
  return points <= group_slack ? 1 : (points - group_slack - 1) / group_size + 1;
}

Numbering number_items(Workspace& workspace, NearCells near, const PointTree& tree) {
  const std::int32_t boxes = 8 * tree.families->level_begin.back();
  const std::int64_t count = std::int64_t{item_kinds} * boxes;
  auto* sums = workspace.take<std::int32_t>(count, "numbering the cells");
  const auto totals = tally<item_kinds + 1>(workspace, count, [=] FARFOLD_WORKER(std::int64_t i) {
    const auto kind = static_cast<Item>(i / boxes);
    const auto box = static_cast<std::int32_t>(i % boxes);
    sums[i] = count_items(near, kind, box);
    if (kind == run_item && sums[i] == 0 && near.targets.is_leaf(box)) {
      return Vote{item_kinds, near.heaps.with_copies(near.targets.points(box))};
    }
    return Vote{kind, sums[i]};
  });
  if (totals[0] + totals[1] + totals[2] + totals[3] > std::numeric_limits<std::int32_t>::max()) {
    fail(ErrorCode::invalid_argument, "the near field has ", totals[run_item],
         " pairs of cells, which is past the limit: raise leaf_size");
  }
  running_sum(workspace, sums, count);
  return {sums, boxes, totals};
}

void write_cells(Workspace& workspace, const RootCube& root, Numbering numbers, PointTree& tree) {
  const Device& device = workspace.device();
  const auto size = [&](Item kind) { return static_cast<std::size_t>(numbers.totals[kind]); };
  Families& families = *tree.families;
  families.cell_count = numbers.totals[cell_item];
  families.cells = {device, static_cast<std::size_t>(numbers.boxes), "the cells"};
  families.boxes = {device, size(cell_item), "the cells"};
  families.levels = {device, tree.parents.size(), "the cells"};
  tree.parent_cells = {device, tree.parents.size(), "the cells"};
  tree.leaves = {device, size(leaf_item), "the leaves"};

  const Boxes boxes{tree.branches.data()};
  const Parent* const parents = tree.parents.data();
  std::uint8_t* const levels = families.levels.data();
  const PointArray points = tree.points;
  std::int32_t* const cells = families.cells.data();
  std::int32_t* const cell_boxes = families.boxes.data();
  std::int32_t* const parent_cells = tree.parent_cells.data();
  Leaf* const leaves = tree.leaves.data();
  const Point inverse_halves = {2 / root.sides()[0], 2 / root.sides()[1], 2 / root.sides()[2]};
  for_each(workspace, numbers.boxes, [=] FARFOLD_WORKER(std::int64_t i) {
    const auto box = static_cast<std::int32_t>(i);
    const int level = parents[box / 8].level;
    if (box % 8 == 0) {
      levels[box / 8] = static_cast<std::uint8_t>(level);
      parent_cells[box / 8] = box == 0 ? -1 : numbers.before(cell_item, boxes.parent(box));
    }
    const std::int32_t cell = boxes.count(box) == 0 ? -1 : numbers.before(cell_item, box);
    cells[box] = cell;
    if (cell >= 0) cell_boxes[cell] = box;
    if (!boxes.is_leaf(box)) return;
    Leaf leaf{cell, boxes.points(box).begin, boxes.count(box), {}, {}};
    for (int axis = 0; axis < 3; ++axis) {
      leaf.place[axis] = root.place(points[leaf.first_point], level, axis);
      leaf.inverse_half_width[axis] = std::ldexp(inverse_halves[axis], level);
    }
    leaves[numbers.before(leaf_item, box)] = leaf;
  });
}

void write_near_field(Workspace& workspace, NearCells near, Numbering numbers, std::int64_t points,
                      NearLists& lists) {
  const Device& device = workspace.device();
  lists.detached = numbers.totals[item_kinds];
  lists.leaf_of = {device, static_cast<std::size_t>(points), "the points' leaves"};
  lists.runs = {device, static_cast<std::size_t>(numbers.totals[run_item]), "the near lists"};
  lists.groups = {device, static_cast<std::size_t>(numbers.totals[group_item]), "the near lists"};
  std::int32_t* const leaf_of = lists.leaf_of.data();
  SourceRun* const runs = lists.runs.data();
  TargetGroup* const groups = lists.groups.data();
  for_each(workspace, numbers.totals[group_item], [=] FARFOLD_WORKER(std::int64_t i) {
    const auto index = static_cast<std::int32_t>(i);
    const std::int32_t box = numbers.box_of(group_item, index);
    const std::int32_t part = index - numbers.before(group_item, box);
    const SourceRun leaf = near.targets.points(box);
    const std::int32_t first = leaf.begin + part * group_size;
    const std::int32_t end =
        index + 1 == numbers.before(group_item, box + 1) ? leaf.end : first + group_size;
    const std::int32_t first_run = numbers.before(run_item, box);
    groups[i] = {first, end - first, first_run, numbers.before(run_item, box + 1) - first_run,
                 first};
    const std::int32_t leaf_index = numbers.before(leaf_item, box);
    for (std::int32_t point = first; point < end; ++point) leaf_of[point] = leaf_index;
    if (part == 0) near.list(box, runs + first_run);
  });
  const HeapView heaps = near.heaps;
  for_each(workspace, heaps.copies.end - heaps.copies.begin, [=] FARFOLD_WORKER(std::int64_t i) {
    const auto copy = static_cast<std::int32_t>(heaps.copies.begin + i);
    leaf_of[copy] = leaf_of[heaps.original(copy)];
  });
}

/// Fills the tree's points, order, heaps and families.
void grow_tree(Workspace& workspace, PointArray points, bool as_float, const TreeRules& rules,
               const SourceTree* sources, PointTree& tree) {
  const Workspace::Frame frame(workspace);
  const Device& device = workspace.device();
  tree.points = {nullptr, as_float, points.size};
  tree.point_storage = {device, static_cast<std::size_t>(tree.points.bytes()), "the points"};
  tree.points.first = tree.point_storage.data();
  tree.order = {device, static_cast<std::size_t>(points.size), "the points' order"};
  const Splits splits =
      choose_splits(workspace, points, rules, sources, tree.order.data(), &tree.near.heaps);
  gather_points(workspace, points, tree.order.data(), tree.points);
  tree.families = std::make_shared<Families>();
  tree.families->level_begin = splits.level_begin;
  tree.parents = {device, static_cast<std::size_t>(splits.level_begin.back()), "the tree"};
  tree.branches = {device, tree.parents.size(), "the tree"};
  write_families(workspace, splits, tree.parents.data(), tree.branches.data());
}

}  // namespace

void build_tree(Workspace& workspace, PointArray points, bool as_float, const TreeRules& rules,
                const PointTree* sources, PointTree& tree) {
  const Workspace::Frame frame(workspace);
  const bool follows = sources != nullptr && sources != &tree;
  const SourceTree followed =
      follows ? SourceTree{sources->parents.data(), sources->branches.data(),
                           sources->families->level_begin.back(), sources->depth()}
              : SourceTree{};
  grow_tree(workspace, points, as_float, rules, follows ? &followed : nullptr, tree);
  NearCells near{{tree.branches.data()}, {}, {}};
  if (sources != nullptr) {
    tree.lists = std::make_shared<Lists>();
    tree.lists->device = workspace.device();
    tree.lists->sources = sources->families;
    tree.lists->targets = tree.families;
    tree.lists->periodicity = rules.periodicity;
    link_families(workspace, sources->parents.data(), tree.parents.data(), *tree.lists);
    near = find_near_cells(workspace, tree, *sources, *tree.lists);
  }
  const NvtxRange range("tree: cells");
  const Numbering numbers = number_items(workspace, near, tree);
  require_few_cells(numbers.totals[cell_item], rules);
  write_cells(workspace, rules.root, numbers, tree);
  if (sources != nullptr) write_near_field(workspace, near, numbers, tree.points.size, tree.near);
  if (!rules.periodicity.is_set()) return;
  tree.families->top = top_cells(
      read_boxes(workspace, tree.parents.data(), *tree.families, rules.periodicity.level), {});
}

// Two points are near if, on some level, their cells touch and one of these is a leaf. That does
// not ask which is the target, so the same walk serves with the trees' roles swapped.
void reverse_near_lists(Workspace& workspace, const PointTree& sources, const PointTree& targets,
                        const Lists& transposed, NearLists& lists) {
  const Workspace::Frame frame(workspace);
  const NearCells near = find_near_cells(workspace, sources, targets, transposed);
  write_near_field(workspace, near, number_items(workspace, near, sources), sources.points.size,
                   lists);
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

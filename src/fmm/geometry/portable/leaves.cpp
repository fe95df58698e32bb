// Numbers the cells and leaves of a `PointTree`, and lists the near field of each leaf.

#include <cmath>
#include <limits>
#include <vector>

#include "core/fail.hpp"
#include "fmm/geometry/portable/boxes.hpp"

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

/// The sources that are near to a leaf: all 27 cells around it, and the leaves around its
/// ancestors.
struct NearCells {
  Boxes targets;
  Boxes sources;
  HeapView heaps;  ///< of the targets

  /// The cell that overlaps the leaf comes first, as `TargetGroup` asks.
  template <class Visit>
  FARFOLD_WORKER void each(std::int32_t leaf, Visit visit) const {
    constexpr std::uint32_t overlapping = 1U << centre;
    for (const std::uint32_t wanted : {overlapping, ~overlapping}) {
      std::uint32_t places = (1U << 27) - 1;
      for (std::int32_t box = leaf; box >= 0; box = targets.parents[box / 8]) {
        for (places &= wanted; places != 0; places &= places - 1) {
          const std::int32_t other = targets.colleague(box, 63 - leading_zeros(places & -places));
          if (other >= 0 && sources.count(other) > 0) visit(sources.points(other));
        }
        places = targets.leaves_beside[box / 8];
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
    std::int32_t low = 0;
    for (std::int32_t high = boxes; high - low > 1;) {
      const std::int32_t middle = low + (high - low) / 2;
      (before(kind, middle) <= item ? low : high) = middle;
    }
    return low;
  }
};

FARFOLD_WORKER int count_items(const NearCells& near, bool receives, Item kind, std::int32_t box) {
  const std::int32_t points = near.targets.count(box);
  if (kind == cell_item) return points > 0 ? 1 : 0;
  if (!near.targets.is_leaf(box)) return 0;
  if (kind == leaf_item) return 1;
  if (!receives) return 0;
  if (kind == run_item) return near.list(box, nullptr);
  return points <= group_slack ? 1 : (points - group_slack - 1) / group_size + 1;
}

Numbering number_items(Workspace& workspace, NearCells near, bool receives, std::int32_t boxes) {
  const std::int64_t count = std::int64_t{item_kinds} * boxes;
  auto* sums = workspace.take<std::int32_t>(count, "numbering the cells");
  const auto totals = tally<item_kinds + 1>(workspace, count, [=] FARFOLD_WORKER(std::int64_t i) {
    const auto kind = static_cast<Item>(i / boxes);
    const auto box = static_cast<std::int32_t>(i % boxes);
    sums[i] = count_items(near, receives, kind, box);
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
  tree.parent_cells = {device, static_cast<std::size_t>(numbers.boxes / 8), "the cells"};
  tree.leaves = {device, size(leaf_item), "the leaves"};

  const Boxes boxes(tree);
  const PointArray points = tree.points;
  std::int32_t* const cells = families.cells.data();
  std::int32_t* const cell_boxes = families.boxes.data();
  std::int32_t* const parent_cells = tree.parent_cells.data();
  Leaf* const leaves = tree.leaves.data();
  const Point inverse_halves = {2 / root.sides()[0], 2 / root.sides()[1], 2 / root.sides()[2]};
  for_each(workspace, numbers.boxes, [=] FARFOLD_WORKER(std::int64_t i) {
    const auto box = static_cast<std::int32_t>(i);
    if (box % 8 == 0) {
      parent_cells[box / 8] = box == 0 ? -1 : numbers.before(cell_item, boxes.parents[box / 8]);
    }
    const std::int32_t cell = boxes.count(box) == 0 ? -1 : numbers.before(cell_item, box);
    cells[box] = cell;
    if (cell >= 0) cell_boxes[cell] = box;
    if (!boxes.is_leaf(box)) return;
    const int level = boxes.levels[box / 8];
    Leaf leaf{cell, boxes.points(box).begin, boxes.count(box), {}, {}};
    for (int axis = 0; axis < 3; ++axis) {
      leaf.place[axis] = root.place(points[leaf.first_point], level, axis);
      leaf.inverse_half_width[axis] = std::ldexp(inverse_halves[axis], level);
    }
    leaves[numbers.before(leaf_item, box)] = leaf;
  });
}

void read_top_cells(Workspace& workspace, int level, PointTree& tree) {
  Families& families = *tree.families;
  const std::int32_t first = 8 * families.level_begin[level];
  const std::int32_t count = 8 * families.level_begin[level + 1] - first;
  const Boxes boxes(tree);
  const std::int32_t* const cells = families.cells.data();
  auto* const top = workspace.take<TopCell>(count, "the top cells");
  for_each(workspace, count, [=] FARFOLD_WORKER(std::int64_t i) {
    const auto narrow = [](std::int64_t value) { return static_cast<std::int32_t>(value); };
    const Cell cell = boxes.cell_in(narrow(first + i), level);
    top[i] = {cells[first + i], {narrow(cell.x), narrow(cell.y), narrow(cell.z)}};
  });
  families.top.resize(count);
  copy_bytes(workspace.device(), families.top.data(), top, count * sizeof(TopCell),
             workspace.stream());
  std::erase_if(families.top, [](const TopCell& cell) { return cell.index < 0; });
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

/// The last of a family's 28 items counts its cells, and the others its pairs.
void count_levels(Workspace& workspace, NearCells trees, std::int32_t families, Lists& lists) {
  constexpr int levels = max_level + 1;
  const auto sums =
      tally<2 * levels>(workspace, std::int64_t{28} * families, [=] FARFOLD_WORKER(std::int64_t i) {
        const auto family = static_cast<std::int32_t>(i / 28);
        const auto neighbour = static_cast<int>(i % 28);
        const int level = trees.targets.levels[family];
        const std::uint8_t targets = trees.targets.occupied(family);
        if (neighbour == 27) return Vote{levels + level, count_ones(targets)};
        const std::int32_t other = trees.targets.neighbours[std::int64_t{27} * family + neighbour];
        return Vote{level, other < 0 ? 0
                                     : count_pairs(targets, trees.sources.occupied(other),
                                                   neighbour_step(neighbour))};
      });
  for (int level = 0; level < levels; ++level) {
    lists.levels[level] = {.targets = sums[levels + level], .pairs = sums[level], .standard = true};
  }
}

}  // namespace

void finish_tree(Workspace& workspace, const TreeRules& rules, const PointTree* sources,
                 PointTree& tree) {
  const Workspace::Frame frame(workspace);
  const NearCells near{Boxes(tree), Boxes(sources != nullptr ? *sources : tree),
                       tree.near.heaps.view()};
  const std::int32_t families = tree.families->level_begin.back();
  const Numbering numbers = number_items(workspace, near, sources != nullptr, 8 * families);
  write_cells(workspace, rules.root, numbers, tree);
  if (rules.periodicity.is_set()) read_top_cells(workspace, rules.periodicity.level, tree);
  if (sources == nullptr) return;
  write_near_field(workspace, near, numbers, tree.points.size, tree.near);
  tree.lists->device = workspace.device();
  tree.lists->sources = sources->families;
  tree.lists->targets = tree.families;
  tree.lists->periodicity = rules.periodicity;
  count_levels(workspace, near, families, *tree.lists);
}

// Two points are near if, on some level, their cells touch and one of these is a leaf. That does
// not ask which is the target, so the same walk serves with the trees' roles swapped.
void reverse_near_lists(Workspace& workspace, const PointTree& sources, const PointTree& targets,
                        const Lists& transposed, NearLists& lists) {
  const Workspace::Frame frame(workspace);
  const std::int32_t families = sources.families->level_begin.back();
  auto* const leaves_beside = workspace.take<std::uint32_t>(families, "the near lists");
  NearCells near{Boxes(sources), Boxes(targets), sources.near.heaps.view()};
  near.targets.neighbours = transposed.neighbours.data();
  near.targets.leaves_beside = leaves_beside;
  for_each(workspace, families, [=] FARFOLD_WORKER(std::int64_t family) {
    const std::int32_t parent = near.targets.parents[family];
    std::uint32_t leaves = 0;
    for (int neighbour = 0; parent >= 0 && neighbour < 27; ++neighbour) {
      const std::int32_t other = near.targets.colleague(parent, neighbour);
      if (other >= 0 && near.sources.is_leaf(other)) leaves |= 1U << neighbour;
    }
    leaves_beside[family] = leaves;
  });
  write_near_field(workspace, near, number_items(workspace, near, true, 8 * families),
                   sources.points.size, lists);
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
    std::int32_t low = 0;
    for (std::int32_t high = group_count; high - low > 1;) {
      const std::int32_t middle = low + (high - low) / 2;
      (leaf_of[groups[middle].first_target] <= leaf_of[target] ? low : high) = middle;
    }
    const TargetGroup group = groups[low];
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

// The standard lists of the caller's cells.

#include <bit>
#include <memory>
#include <vector>

#include "core/fail.hpp"
#include "tree/build_lists.hpp"
#include "tree/find_top.hpp"
#include "tree/portable/families.hpp"
#include "tree/portable/link.hpp"

namespace farfold::detail::FARFOLD_BACKEND {
namespace {

const Parent* find_parents(Workspace& workspace, CellArray cells, const Families& families) {
  const std::int64_t count = families.level_begin.back();
  const std::int32_t* placed = families.cells.data();
  auto* parents = workspace.take<Parent>(count, "the parents of the cells");
  for_each(workspace, count, [=] FARFOLD_WORKER(std::int64_t family) {
    std::uint32_t children = 0;
    std::int32_t any_child = 0;
    for (int child = 0; child < 8; ++child) {
      if (placed[8 * family + child] < 0) continue;
      any_child = placed[8 * family + child];
      children |= 1U << child;
    }
    const Cell cell = cells[any_child];
    parents[family] = {cell.x >> 1, cell.y >> 1, cell.z >> 1, static_cast<std::int32_t>(cell.level),
                       children};
  });
  return parents;
}

/// A hash table from a place to its family, at most half full. Unlike a search among sorted keys,
/// a look-up costs the same at any depth and size.
struct Directory {
  const Parent* parents;
  std::int32_t* buckets;
  std::uint64_t mask;

  [[nodiscard]] FARFOLD_WORKER std::uint64_t first_bucket(const Parent& place) const {
    const auto stir = [](std::uint64_t hash, std::int64_t value) {
      hash = (hash + static_cast<std::uint64_t>(value)) * 0x9e3779b97f4a7c15;  // 2^64 / phi
      return hash ^ hash >> 32;
    };
    return stir(stir(stir(stir(0, place.x), place.y), place.z), place.level) & mask;
  }

  FARFOLD_WORKER void insert(std::int32_t family) const {
    std::uint64_t bucket = first_bucket(parents[family]);
    while (!atomic_claim(buckets[bucket], family)) bucket = (bucket + 1) & mask;
  }

  /// -1 if there is no family at `place`.
  [[nodiscard]] FARFOLD_WORKER std::int32_t find(const Parent& place) const {
    for (std::uint64_t bucket = first_bucket(place);; bucket = (bucket + 1) & mask) {
      const std::int32_t family = buckets[bucket];
      if (family < 0) return -1;
      const Parent& found = parents[family];
      if (((found.x ^ place.x) | (found.y ^ place.y) | (found.z ^ place.z) |
           (found.level ^ place.level)) == 0) {
        return family;
      }
    }
  }
};

Directory make_directory(Workspace& workspace, const Parent* parents, std::int64_t count) {
  const std::uint64_t size = std::bit_ceil(static_cast<std::uint64_t>(2 * count + 1));
  auto* buckets = workspace.take_filled<std::int32_t>(static_cast<std::int64_t>(size), 0xff,
                                                      "the directory of families");
  const Directory directory{parents, buckets, size - 1};
  for_each(workspace, count, [=] FARFOLD_WORKER(std::int64_t family) {
    directory.insert(static_cast<std::int32_t>(family));
  });
  return directory;
}

void require_in_box(Workspace& workspace, CellArray cells, const char* name,
                    Periodicity periodicity) {
  const std::int64_t outside = minima<1>(workspace, cells.size, [=] FARFOLD_WORKER(std::int64_t i) {
    const Cell cell = cells[i];
    const auto beyond = [&](std::int64_t place, int axis) {
      return periodicity.cells[axis] != 0 &&
             place >= periodicity.cells_on(static_cast<int>(cell.level), axis);
    };
    return Counts<1>{beyond(cell.x, 0) || beyond(cell.y, 1) || beyond(cell.z, 2) ? i : no_index};
  })[0];
  if (outside == no_index) return;
  fail(ErrorCode::invalid_argument, name, "[", outside,
       "] = ", describe(workspace.read(&cells[outside])), " lies beyond the period");
}

/// The boxes of one level, on the host.
std::vector<IndexedCell> read_boxes(Workspace& workspace, const Parent* parents,
                                    const Families& families, int level) {
  const Workspace::Frame frame(workspace);
  const std::int64_t first = std::int64_t{8} * families.level_begin[level];
  const std::int64_t count = std::int64_t{8} * families.level_begin[level + 1] - first;
  const std::int32_t* placed = families.cells.data();
  auto* boxes = workspace.take<IndexedCell>(count, "the coarsest cells");
  for_each(workspace, count, [=] FARFOLD_WORKER(std::int64_t i) {
    boxes[i] = {placed[first + i], parents[(first + i) / 8].child(static_cast<int>(i % 8))};
  });
  std::vector<IndexedCell> copy(count);
  copy_bytes(workspace.device(), copy.data(), boxes, count * sizeof(IndexedCell),
             workspace.stream());
  return copy;
}

}  // namespace

void build_standard_lists(Workspace& workspace, const CellSets& cells, Lists& lists) {
  // `lists` owns the families from the start, so that an error frees nothing still in use.
  const auto sources = std::make_shared<Families>();
  const auto targets = cells.shared ? sources : std::make_shared<Families>();
  lists.device = workspace.device();
  lists.sources = sources;
  lists.targets = targets;
  group_into_families(workspace, cells.sources, cells.source_name, *sources);
  if (!cells.shared) group_into_families(workspace, cells.targets, cells.target_name, *targets);

  const Workspace::Frame frame(workspace);
  const Parent* source_parents = find_parents(workspace, cells.sources, *sources);
  const Parent* target_parents =
      cells.shared ? source_parents : find_parents(workspace, cells.targets, *targets);
  const Periodicity periodicity = lists.periodicity =
      find_periodicity(cells.period, *sources, *targets, cells.coarsest_level);
  if (periodicity.is_set()) {
    require_in_box(workspace, cells.sources, cells.source_name, periodicity);
    if (!cells.shared) require_in_box(workspace, cells.targets, cells.target_name, periodicity);
    const auto from = read_boxes(workspace, source_parents, *sources, periodicity.level);
    const auto to =
        cells.shared ? from : read_boxes(workspace, target_parents, *targets, periodicity.level);
    const auto corner = top_corner(periodicity, from, to);
    sources->top = top_cells(from, corner);
    targets->top = top_cells(to, corner);
  }
  const Directory directory =
      make_directory(workspace, source_parents, sources->level_begin.back());
  const std::int64_t count = targets->level_begin.back();
  lists.neighbours = Buffer<std::int32_t>(lists.device, 27 * count, "the families' neighbours");
  const LinkCounts* const counts = link_families(
      workspace, {source_parents, target_parents, count, periodicity, lists.neighbours.data()},
      directory);
  workspace.wait();
  lists.levels = levels_of(*counts);
}

}  // namespace farfold::detail::FARFOLD_BACKEND

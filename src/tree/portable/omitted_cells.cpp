// Given lists that are the standard ones but for some cells, which they leave out altogether.

#include "tree/build_lists.hpp"
#include "tree/portable/pairs.hpp"

namespace farfold::detail::FARFOLD_BACKEND {
namespace {

/// [family]: a bit for each octant that occurs in a pair.
struct Occurring {
  std::uint32_t* sources;
  std::uint32_t* targets;
};

Occurring find_occurring(Workspace& workspace, const Lists& lists) {
  constexpr const char* what = "the cells that the lists hold";
  const std::int64_t families = lists.targets->level_begin.back();
  const Occurring occurring{
      workspace.take_filled<std::uint32_t>(lists.sources->level_begin.back(), 0, what),
      workspace.take_filled<std::uint32_t>(families, 0, what)};
  const std::int32_t* listed = lists.listed.data();
  for_each(workspace, families * 8 * offset_count, [=] FARFOLD_WORKER(std::int64_t i) {
    const std::int32_t source = listed[i];
    if (source < 0) return;
    atomic_or(occurring.sources[source >> 3], 1U << (source & 7));
    atomic_or(occurring.targets[i % families], 1U << (i / families / offset_count));
  });
  return occurring;
}

Counts<max_level + 1> count_standard_pairs(Workspace& workspace, const Lists& lists,
                                           Occurring occurring) {
  const std::int32_t* neighbours = lists.neighbours.data();
  const std::uint8_t* levels = lists.targets->levels.data();
  const std::int64_t count = std::int64_t{27} * lists.targets->level_begin.back();
  return tally<max_level + 1>(workspace, count, [=] FARFOLD_WORKER(std::int64_t i) {
    if (neighbours[i] < 0) return Vote{0, 0};
    return Vote{levels[i / 27],
                count_pairs(occurring.targets[i / 27], occurring.sources[neighbours[i]],
                            neighbour_step(static_cast<int>(i % 27)))};
  });
}

/// Copies `families.cells` to `table`, without the cells of `thinned` levels that do not occur.
/// Leaves it empty if there are none.
void thin_cells(Workspace& workspace, const Families& families, const std::uint32_t* occurring,
                std::uint64_t thinned, Buffer<std::int32_t>& table) {
  const std::int64_t boxes = std::int64_t{8} * families.level_begin.back();
  table = Buffer<std::int32_t>(workspace.device(), boxes, "the cells that the lists hold");
  const std::int32_t* cells = families.cells.data();
  const std::uint8_t* levels = families.levels.data();
  std::int32_t* kept = table.data();
  const auto omitted = tally<1>(workspace, boxes, [=] FARFOLD_WORKER(std::int64_t box) {
    const bool omit =
        (thinned >> levels[box / 8] & 1) != 0 && (occurring[box / 8] >> box % 8 & 1) == 0;
    kept[box] = omit ? -1 : cells[box];
    return Vote{0, omit && cells[box] >= 0 ? 1 : 0};
  });
  if (omitted[0] == 0) table = {};
}

}  // namespace

void find_omitted_cells(Workspace& workspace, std::uint64_t candidates, Lists& lists) {
  const Workspace::Frame frame(workspace);
  const Occurring occurring = find_occurring(workspace, lists);
  const auto pairs = count_standard_pairs(workspace, lists, occurring);
  std::uint64_t thinned = 0;
  for (int level = 0; level <= max_level; ++level) {
    if ((candidates >> level & 1) == 0 || lists.levels[level].pairs != pairs[level]) continue;
    lists.levels[level].standard = true;
    thinned |= std::uint64_t{1} << level;
  }
  if (thinned == 0) return;
  thin_cells(workspace, *lists.sources, occurring.sources, thinned, lists.listed_sources);
  thin_cells(workspace, *lists.targets, occurring.targets, thinned, lists.listed_targets);
}

}  // namespace farfold::detail::FARFOLD_BACKEND

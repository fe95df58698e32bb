// The same pairs from the targets to the sources. It needs no coordinates.

#include "tree/backend/backend.hpp"
#include "tree/build_lists.hpp"

namespace farfold::detail::FARFOLD_BACKEND {
namespace {

constexpr const char* what = "the transposed lists";

void reverse_neighbours(Workspace& workspace, const Lists& lists, Lists& transposed) {
  const std::int64_t size = std::int64_t{27} * lists.sources->level_begin.back();
  transposed.neighbours = Buffer<std::int32_t>(lists.device, size, what);
  const std::int32_t* from = lists.neighbours.data();
  std::int32_t* to = transposed.neighbours.data();
  workspace.fill(to, size, 0xff);
  for_each(workspace, std::int64_t{27} * lists.targets->level_begin.back(),
           [=] FARFOLD_WORKER(std::int64_t i) {
             const std::int64_t source = from[i];
             if (source >= 0) to[27 * source + 26 - i % 27] = static_cast<std::int32_t>(i / 27);
           });
}

/// The offsets are in lexicographic order, so reversing that order negates them.
void reverse_listed(Workspace& workspace, const Lists& lists, Lists& transposed) {
  const std::int64_t sources = lists.sources->level_begin.back();
  const std::int64_t targets = lists.targets->level_begin.back();
  transposed.listed = Buffer<std::int32_t>(lists.device, sources * 8 * offset_count, what);
  const std::int32_t* from = lists.listed.data();
  std::int32_t* to = transposed.listed.data();
  workspace.fill(to, sources * 8 * offset_count, 0xff);
  for_each(workspace, targets * 8 * offset_count, [=] FARFOLD_WORKER(std::int64_t i) {
    const std::int32_t source = from[i];
    if (source < 0) return;
    const std::int64_t column = i / targets;
    const std::int64_t offset = offset_count - 1 - column % offset_count;
    to[(std::int64_t{source & 7} * offset_count + offset) * sources + (source >> 3)] =
        static_cast<std::int32_t>(8 * (i % targets) + column / offset_count);
  });
}

Counts<max_level + 1> count_cells(Workspace& workspace, const Families& families) {
  const std::int32_t* cells = families.cells.data();
  const std::uint8_t* levels = families.levels.data();
  return tally<max_level + 1>(workspace, std::int64_t{8} * families.level_begin.back(),
                              [=] FARFOLD_WORKER(std::int64_t box) {
                                return Vote{levels[box / 8], cells[box] < 0 ? 0 : 1};
                              });
}

}  // namespace

void reverse_pairs(Workspace& workspace, const Lists& lists, Lists& transposed) {
  reverse_neighbours(workspace, lists, transposed);
  if (lists.listed.size() != 0) reverse_listed(workspace, lists, transposed);
  const auto cells = count_cells(workspace, *lists.sources);
  transposed.levels = lists.levels;
  for (int level = 0; level <= max_level; ++level) transposed.levels[level].targets = cells[level];
  workspace.wait();
}

}  // namespace farfold::detail::FARFOLD_BACKEND

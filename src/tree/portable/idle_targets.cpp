// Lists of which most target families receive nothing.

#include "tree/backend/backend.hpp"
#include "tree/build_lists.hpp"

namespace farfold::detail::FARFOLD_BACKEND {

void drop_idle_targets(Workspace& workspace, Lists& lists) {
  constexpr const char* what = "the lists";
  using Sums = PrefixSums<1, 256>;
  const Workspace::Frame frame(workspace);
  const Families& all = *lists.targets;
  const LevelBegin level_begin = all.level_begin;
  const auto families = static_cast<std::size_t>(level_begin.back());
  const std::int32_t* const neighbours = lists.neighbours.data();
  const auto is_busy = [=] FARFOLD_WORKER(std::int64_t family) -> Sums::Values {
    bool any = false;
    for (int i = 0; i < 27; ++i) any |= neighbours[27 * family + i] >= 0;
    return {any ? 1 : 0};
  };
  const auto before_level = [=] FARFOLD_WORKER(const Sums& sums, int level) {
    return sums.wide_before(level_begin[level]);
  };
  auto* const begins = workspace.take_result<Counts<max_level + 2>>();
  const Sums sums = scan<Sums>(workspace, level_begin.back(), is_busy, before_level, begins);

  const auto busy = std::make_shared<Families>();
  busy->cell_count = all.cell_count;
  busy->cells = {lists.device, 8 * families, what};
  busy->levels = {lists.device, families, what};
  Buffer<std::int32_t> kept(lists.device, 27 * families, what);
  const std::int32_t* const cells = all.cells.data();
  const std::uint8_t* const levels = all.levels.data();
  std::int32_t* const kept_cells = busy->cells.data();
  std::uint8_t* const kept_levels = busy->levels.data();
  std::int32_t* const kept_neighbours = kept.data();
  for_each(workspace, std::int64_t{27} * level_begin.back(), [=] FARFOLD_WORKER(std::int64_t i) {
    const std::int64_t from = i / 27;
    const std::int64_t to = sums.before(from);
    if (sums.before(from + 1) == to) return;
    kept_neighbours[27 * to + i % 27] = neighbours[i];
    if (i % 27 < 8) kept_cells[8 * to + i % 27] = cells[8 * from + i % 27];
    if (i % 27 == 8) kept_levels[to] = levels[from];
  });
  workspace.wait();
  for (int level = 0; level < max_level + 2; ++level) {
    busy->level_begin[level] = static_cast<std::int32_t>((*begins)[level]);
  }
  lists.targets = busy;
  lists.neighbours = std::move(kept);
}

}  // namespace farfold::detail::FARFOLD_BACKEND

#include "tree/find_top.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/fail.hpp"

namespace farfold::detail {
namespace {

int coarsest_level(const Families& families) {
  int level = 0;
  while (level <= max_level && families.level_begin[level + 1] == 0) ++level;
  return level;
}

void require_few(double cells, int level) {
  if (cells <= max_top_cells) return;
  fail(ErrorCode::unsupported, "the coarsest cells, of level ", level, ", span a block of ", cells,
       " cells, but a period allows ", max_top_cells, ": add their ancestors");
}

std::array<std::int64_t, 3> place_of(const Cell& cell) { return {cell.x, cell.y, cell.z}; }

}  // namespace

Periodicity find_periodicity(const std::array<double, 3>& period, const Families& sources,
                             const Families& targets, std::optional<int> top_level) {
  if (period == std::array<double, 3>{}) return {};
  for (int axis = 0; axis < 3; ++axis) {
    if (period[axis] >= 0 && period[axis] <= 1) continue;
    fail(ErrorCode::invalid_argument, "period[", axis, "] is ", period[axis],
         ", but must be from 0 to 1 root width");
  }
  const auto [level, other] = std::minmax(
      {top_level.value_or(coarsest_level(sources)), top_level.value_or(coarsest_level(targets))});
  if (level > max_level) return {};
  if (other != level && other <= max_level) {
    fail(ErrorCode::invalid_argument, "the coarsest sources are of level ", coarsest_level(sources),
         " and the coarsest targets of level ", coarsest_level(targets),
         ", but a period needs them on one level");
  }
  Periodicity periodicity{.level = level};
  for (int axis = 0; axis < 3; ++axis) {
    const double cells = std::ldexp(period[axis], level);
    if (cells != std::floor(cells)) {
      fail(ErrorCode::unsupported, "period[", axis, "] is ", period[axis],
           ", which is not a whole number of the coarsest cells, of level ", level);
    }
    require_few(cells, level);
    periodicity.cells[axis] = static_cast<int>(cells);
  }
  return periodicity;
}

Cell top_corner(const Periodicity& periodicity, std::span<const IndexedCell> source_boxes,
                std::span<const IndexedCell> target_boxes) {
  std::array<std::int64_t, 3> corner{};
  double block = 1;
  for (int axis = 0; axis < 3; ++axis) {
    std::int64_t low = std::numeric_limits<std::int64_t>::max();
    std::int64_t high = 0;
    for (const auto boxes : {source_boxes, target_boxes}) {
      for (const auto& [index, cell] : boxes) {
        if (index < 0) continue;
        low = std::min(low, place_of(cell)[axis]);
        high = std::max(high, place_of(cell)[axis]);
      }
    }
    if (low > high) return {};  // a part of a tree may have no top cell
    const bool open = periodicity.cells[axis] == 0;
    corner[axis] = open ? low : 0;
    block *= static_cast<double>(open ? high - low + 1 : periodicity.cells[axis]);
  }
  require_few(block, periodicity.level);
  return {periodicity.level, corner[0], corner[1], corner[2]};
}

std::vector<TopCell> top_cells(std::span<const IndexedCell> boxes, const Cell& corner) {
  const auto narrow = [](std::int64_t value) { return static_cast<std::int32_t>(value); };
  std::vector<TopCell> cells;
  for (const auto& [index, cell] : boxes) {
    if (index < 0) continue;
    cells.push_back(
        {index, {narrow(cell.x - corner.x), narrow(cell.y - corner.y), narrow(cell.z - corner.z)}});
  }
  return cells;
}

}  // namespace farfold::detail

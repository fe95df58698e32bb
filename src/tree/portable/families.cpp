// From cells in any order to families of siblings, sorted by level and along the Morton curve.

#include "tree/portable/families.hpp"

#include "core/fail.hpp"
#include "tree/morton.hpp"

namespace farfold::detail::FARFOLD_BACKEND {
namespace {

FARFOLD_HOST_DEVICE bool has_valid_level(const Cell& cell) {
  return 0 <= cell.level && cell.level <= max_level;
}

FARFOLD_WORKER bool is_valid(const Cell& cell) {
  return has_valid_level(cell) && (cell.x | cell.y | cell.z) >> cell.level == 0;
}

FARFOLD_WORKER bool are_siblings(const Cell& a, const Cell& b) {
  return a.level == b.level && ((a.x ^ b.x) | (a.y ^ b.y) | (a.z ^ b.z)) >> 1 == 0;
}

[[noreturn]] void refuse_cell(std::string_view name, std::int64_t index, const Cell& cell) {
  if (!has_valid_level(cell)) {
    fail(ErrorCode::invalid_argument, name, "[", index, "] has level ", cell.level,
         ", outside 0 to ", max_level);
  }
  fail(ErrorCode::invalid_argument, name, "[", index, "] = ", describe(cell),
       " has a coordinate outside 0 to ", (std::int64_t{1} << cell.level) - 1);
}

struct Survey {
  int deepest_level;
  bool sorted;
};

/// Refuses the first cell that is not one.
Survey survey_cells(Workspace& workspace, CellArray cells, std::string_view name) {
  const auto [first_invalid, first_unsorted, height] =
      minima<3>(workspace, cells.size, [=] FARFOLD_WORKER(std::int64_t i) {
        const Cell cell = cells[i];
        if (!is_valid(cell)) return Counts<3>{i, no_index, no_index};
        const bool in_order = i == 0 || precedes(cells[i - 1], cell);
        return Counts<3>{no_index, in_order ? no_index : i, max_level - cell.level};
      });
  if (first_invalid != no_index) {
    refuse_cell(name, first_invalid, workspace.read(&cells[first_invalid]));
  }
  return {max_level - static_cast<int>(height), first_unsorted == no_index};
}

struct CellKey {
  CellArray cells;

  FARFOLD_WORKER std::uint64_t operator()(std::int32_t i, int word) const {
    return cell_key(cells[i], word);
  }
};

/// The cells in the order of their keys.
struct SortedCells {
  CellArray cells;
  /// Null where the caller's order is that order already, as for an `Octree`.
  const std::int32_t* order;

  [[nodiscard]] FARFOLD_WORKER std::int32_t index(std::int64_t place) const {
    return order == nullptr ? static_cast<std::int32_t>(place) : order[place];
  }
  FARFOLD_WORKER Cell operator[](std::int64_t place) const { return cells[index(place)]; }
};

SortedCells sort_cells(Workspace& workspace, CellArray cells, const Survey& survey) {
  if (survey.sorted) return {cells, nullptr};
  auto* order = workspace.take<std::int32_t>(cells.size, "the order of the cells");
  const Workspace::Frame frame(workspace);
  auto* keys = workspace.take<std::uint64_t>(cells.size, "the keys of the cells");
  sort_by_words(workspace, cells.size, CellKey{cells}, 0, survey.deepest_level / levels_per_word,
                keys, order);
  return {cells, order};
}

/// Numbers the families from 1, into `numbers[place]`, and returns how many each level has. The
/// last entry counts the cells that repeat another.
Counts<max_level + 2> number_families(Workspace& workspace, SortedCells sorted,
                                      std::int32_t* numbers) {
  const auto counts =
      tally<max_level + 2>(workspace, sorted.cells.size, [=] FARFOLD_WORKER(std::int64_t place) {
        const Cell cell = sorted[place];
        numbers[place] = place == 0 || !are_siblings(sorted[place - 1], cell) ? 1 : 0;
        if (numbers[place] == 1) return Vote{static_cast<int>(cell.level), 1};
        return Vote{max_level + 1, octant(sorted[place - 1]) == octant(cell) ? 1 : 0};
      });
  running_sum(workspace, numbers, sorted.cells.size);
  return counts;
}

/// The first cell to repeat an earlier one in the high half, and that one in the low half.
std::int64_t find_duplicate(Workspace& workspace, SortedCells sorted) {
  return minima<1>(workspace, sorted.cells.size - 1, [=] FARFOLD_WORKER(std::int64_t place) {
    if (precedes(sorted[place], sorted[place + 1])) return Counts<1>{no_index};
    return Counts<1>{std::int64_t{sorted.index(place + 1)} << 32 | sorted.index(place)};
  })[0];
}

void place_cells(Workspace& workspace, SortedCells sorted, const std::int32_t* family_numbers,
                 Families& families) {
  const std::int64_t family_count = families.level_begin.back();
  const Device& device = workspace.device();
  families.cells = Buffer<std::int32_t>(device, 8 * family_count, "the cells of the families");
  families.boxes = Buffer<std::int32_t>(device, families.cell_count, "the boxes of the cells");
  families.levels = Buffer<std::uint8_t>(device, family_count, "the levels of the families");

  std::int32_t* cells = families.cells.data();
  std::int32_t* boxes = families.boxes.data();
  std::uint8_t* levels = families.levels.data();
  workspace.fill(cells, 8 * family_count, 0xff);
  for_each(workspace, families.cell_count, [=] FARFOLD_WORKER(std::int64_t place) {
    const Cell cell = sorted[place];
    const std::int32_t family = family_numbers[place] - 1;
    const std::int32_t box = 8 * family + octant(cell);
    cells[box] = sorted.index(place);
    boxes[sorted.index(place)] = box;
    if (place == 0 || family_numbers[place - 1] != family_numbers[place]) {
      levels[family] = static_cast<std::uint8_t>(cell.level);
    }
  });
}

}  // namespace

void group_into_families(Workspace& workspace, CellArray cells, std::string_view name,
                         Families& families) {
  if (cells.size == 0) return;
  const Workspace::Frame frame(workspace);
  const SortedCells sorted = sort_cells(workspace, cells, survey_cells(workspace, cells, name));
  auto* family_numbers = workspace.take<std::int32_t>(cells.size, "numbering families");
  const auto counts = number_families(workspace, sorted, family_numbers);
  if (counts.back() != 0) {
    const std::int64_t pair = find_duplicate(workspace, sorted);
    fail(ErrorCode::invalid_argument, name, "[", pair >> 32,
         "] = ", describe(workspace.read(&cells[pair >> 32])), " is a duplicate of ", name, "[",
         static_cast<std::uint32_t>(pair), "]");
  }
  families.cell_count = cells.size;
  families.level_begin = begin_levels(counts);
  place_cells(workspace, sorted, family_numbers, families);
}

}  // namespace farfold::detail::FARFOLD_BACKEND

// From cells in any order to families of siblings, sorted by level and along the Morton curve.

#include "tree/portable/families.hpp"

#include "core/fail.hpp"
#include "tree/morton.hpp"
#include "tree/portable/sort.hpp"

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

/// What the host must know of the sorted cells. It starts with all bits set.
struct Census {
  /// The first cell to repeat an earlier one in the high half, and that one in the low half.
  std::uint64_t duplicate;
  /// [level]: its first place and family, or -1 if it is empty. The last entries are the totals.
  std::array<std::int32_t, max_level + 2> first_place, first_family;
};

/// Numbers the families from 1, into `family_numbers[place]`.
Census number_families(Workspace& workspace, SortedCells sorted, std::int32_t* family_numbers) {
  const std::int64_t count = sorted.cells.size;
  auto* census = workspace.take_filled<Census>(1, 0xff, "counting families");
  for_each(workspace, count, [=] FARFOLD_WORKER(std::int64_t place) {
    const Cell cell = sorted[place];
    const Cell previous = place == 0 ? Cell{-1, 0, 0, 0} : sorted[place - 1];
    const bool siblings = are_siblings(previous, cell);
    family_numbers[place] = siblings ? 0 : 1;
    if (previous.level != cell.level) {
      census->first_place[cell.level] = static_cast<std::int32_t>(place);
    }
    if (siblings && octant(previous) == octant(cell)) {
      atomic_min(census->duplicate, static_cast<std::uint64_t>(sorted.index(place)) << 32 |
                                        static_cast<std::uint64_t>(sorted.index(place - 1)));
    }
  });
  running_sum(workspace, family_numbers, count);
  for_each(workspace, max_level + 2, [=] FARFOLD_WORKER(std::int64_t level) {
    if (level > max_level) {
      census->first_place[level] = static_cast<std::int32_t>(count);
      census->first_family[level] = family_numbers[count - 1];
    } else if (census->first_place[level] >= 0) {
      census->first_family[level] = family_numbers[census->first_place[level]] - 1;
    }
  });
  return workspace.read(census);
}

void refuse_duplicates(const Workspace& workspace, CellArray cells, std::string_view name,
                       const Census& census) {
  if (census.duplicate == ~std::uint64_t{0}) return;
  const auto later = static_cast<std::int64_t>(census.duplicate >> 32);
  fail(ErrorCode::invalid_argument, name, "[", later,
       "] = ", describe(workspace.read(&cells[later])), " is a duplicate of ", name, "[",
       static_cast<std::uint32_t>(census.duplicate), "]");
}

/// Lets each empty level begin where the next one does.
void close_gaps(std::array<std::int32_t, max_level + 2>& firsts) {
  for (int level = max_level; level >= 0; --level) {
    if (firsts[level] < 0) firsts[level] = firsts[level + 1];
  }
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

Counts<max_level + 1> group_into_families(Workspace& workspace, CellArray cells,
                                          std::string_view name, Families& families) {
  if (cells.size == 0) return {};
  const Workspace::Frame frame(workspace);
  const SortedCells sorted = sort_cells(workspace, cells, survey_cells(workspace, cells, name));
  auto* family_numbers = workspace.take<std::int32_t>(cells.size, "numbering families");
  Census census = number_families(workspace, sorted, family_numbers);
  refuse_duplicates(workspace, cells, name, census);
  close_gaps(census.first_place);
  close_gaps(census.first_family);

  families.cell_count = cells.size;
  families.level_begin = census.first_family;
  place_cells(workspace, sorted, family_numbers, families);

  Counts<max_level + 1> level_sizes{};
  for (int level = 0; level <= max_level; ++level) {
    level_sizes[level] = census.first_place[level + 1] - census.first_place[level];
  }
  return level_sizes;
}

}  // namespace farfold::detail::FARFOLD_BACKEND

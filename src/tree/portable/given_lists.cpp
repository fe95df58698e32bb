// Lists given as slots or pairs: checked, compared with the standard ones, and stored only if they
// differ.

#include <utility>

#include "core/arithmetic.hpp"
#include "core/fail.hpp"
#include "tree/backend/backend.hpp"
#include "tree/build_lists.hpp"

namespace farfold::detail::FARFOLD_BACKEND {
namespace {

enum class Verdict : std::uint8_t { pair, null, bad_target, bad_source, two_levels, bad_offset };

/// One entry of the given lists. Each member is set once those before it have passed.
struct Entry {
  Verdict verdict;
  std::int64_t target, source;  ///< from 0
  int level;
  int offset;
  bool in_slots;
};

/// A difference of coordinates, where every value beyond the offsets' reach becomes 4.
FARFOLD_WORKER int step(std::int64_t from, std::int64_t to) {
  return to - from < -3 || to - from > 3 ? 4 : static_cast<int>(to - from);
}

FARFOLD_WORKER bool within_slots(std::int64_t target, int step) {
  return step != ((target & 1) == 0 ? -3 : 3);
}

struct Entries {
  GivenLists given;
  CellArray sources, targets;

  [[nodiscard]] FARFOLD_WORKER bool in_range(std::int64_t index, const CellArray& cells) const {
    return given.base <= index && index < given.base + cells.size;
  }

  FARFOLD_WORKER Entry operator[](std::int64_t i) const {
    const std::int64_t target = given.is_table ? i / slot_count + given.base : given.targets[i];
    const std::int64_t source = given.sources[i];
    Entry entry{};
    if (given.is_table && source == given.base - 1) {
      entry.verdict = Verdict::null;
    } else if (!in_range(target, targets)) {
      entry.verdict = Verdict::bad_target;
    } else if (!in_range(source, sources)) {
      entry.verdict = Verdict::bad_source;
    } else {
      entry = relate(target - given.base, source - given.base);
    }
    return entry;
  }

  [[nodiscard]] FARFOLD_WORKER Entry relate(std::int64_t target, std::int64_t source) const {
    const Cell t = targets[target];
    const Cell s = sources[source];
    const Offset d{step(t.x, s.x), step(t.y, s.y), step(t.z, s.z)};
    const int offset = offset_index(d);
    const Verdict verdict = t.level != s.level ? Verdict::two_levels
                            : offset < 0       ? Verdict::bad_offset
                                               : Verdict::pair;
    return {verdict, target,
            source,  static_cast<int>(t.level),
            offset,  within_slots(t.x, d.x) && within_slots(t.y, d.y) && within_slots(t.z, d.z)};
  }
};

/// A target's row in a table with one bit for each offset.
constexpr int mark_words = ceil_div(offset_count, 32);

// The bins of `mark_entries`: pairs within the slots by level, the other pairs by level, faults.
constexpr int beyond_slots_bin = max_level + 1;
constexpr int fault_bin = 2 * (max_level + 1);
using EntryCounts = Counts<fault_bin + 1>;

/// Counts the entries from `begin` to `end`. A pair that finds its mark already set is a fault.
EntryCounts mark_entries(Workspace& workspace, Entries entries, std::int64_t begin,
                         std::int64_t end, std::uint32_t* marks) {
  return tally<fault_bin + 1>(workspace, end - begin, [=] FARFOLD_WORKER(std::int64_t i) {
    const Entry entry = entries[begin + i];
    if (entry.verdict != Verdict::pair) {
      return Vote{fault_bin, entry.verdict == Verdict::null ? 0 : 1};
    }
    const std::uint32_t bit = 1U << entry.offset % 32;
    if ((atomic_or(marks[entry.target * mark_words + entry.offset / 32], bit) & bit) != 0) {
      return Vote{fault_bin, 1};
    }
    return Vote{entry.level + (entry.in_slots ? 0 : beyond_slots_bin), 1};
  });
}

/// Which of two equal pairs finds the mark set is a race, but whether a range has a fault is not.
/// So the first fault is found by halving, which reads each entry about once.
std::int64_t find_first_fault(Workspace& workspace, Entries entries, std::uint32_t* marks) {
  const std::int64_t words = entries.targets.size * mark_words;
  auto* trial = workspace.take<std::uint32_t>(words, "finding a bad pair");
  workspace.fill(marks, words, 0);
  std::int64_t sound = 0;
  std::int64_t faulty = entries.given.size;
  while (faulty - sound > 1) {
    const std::int64_t middle = sound + (faulty - sound) / 2;
    copy_bytes(workspace.device(), trial, marks, words * sizeof(*marks), workspace.stream());
    if (mark_entries(workspace, entries, sound, middle, trial)[fault_bin] > 0) {
      faulty = middle;
    } else {
      sound = middle;
      std::swap(marks, trial);
    }
  }
  return sound;
}

/// An entry, and its indices as the caller wrote them.
struct Evidence {
  Entry entry;
  std::int64_t target, source;
};

Evidence examine(Workspace& workspace, Entries entries, std::int64_t i) {
  auto* evidence = workspace.take_filled<Evidence>(1, 0, "finding a bad pair");
  for_each(workspace, 1, [=] FARFOLD_WORKER(std::int64_t /*only*/) {
    const GivenLists& given = entries.given;
    *evidence = {entries[i], given.is_table ? i / slot_count + given.base : given.targets[i],
                 given.sources[i]};
  });
  return workspace.read(evidence);
}

[[noreturn]] void refuse_entry(Workspace& workspace, Entries entries, std::int64_t i) {
  const auto [entry, target, source] = examine(workspace, entries, i);
  const GivenLists& given = entries.given;
  if (entry.verdict == Verdict::bad_target) {
    fail(ErrorCode::invalid_argument, "targets[", i, "] = ", target, " is out of range: there are ",
         entries.targets.size, " target cells, counted from ", given.base);
  }
  if (entry.verdict == Verdict::bad_source) {
    fail(ErrorCode::invalid_argument, given.is_table ? "table[" : "sources[", i, "] = ", source,
         " is out of range: there are ", entries.sources.size, " source cells, counted from ",
         given.base);
  }
  const char* fault = entry.verdict == Verdict::two_levels   ? "are on different levels"
                      : entry.verdict == Verdict::bad_offset ? "are not at one of the 316 offsets"
                                                             : "are paired twice";
  fail(ErrorCode::invalid_argument, given.is_table ? "table[" : "targets and sources at [", i,
       "]: target ", target, " ", describe(workspace.read(&entries.targets[entry.target])),
       " and source ", source, " ", describe(workspace.read(&entries.sources[entry.source])), " ",
       fault);
}

EntryCounts check_entries(Workspace& workspace, Entries entries) {
  const Workspace::Frame frame(workspace);
  auto* marks = workspace.take_filled<std::uint32_t>(entries.targets.size * mark_words, 0,
                                                     "checking the pairs");
  const EntryCounts counts = mark_entries(workspace, entries, 0, entries.given.size, marks);
  if (counts[fault_bin] > 0) {
    refuse_entry(workspace, entries, find_first_fault(workspace, entries, marks));
  }
  return counts;
}

void store_entries(Workspace& workspace, Entries entries, Lists& lists) {
  const std::int64_t families = lists.targets->level_begin.back();
  const std::int64_t size = families * 8 * offset_count;
  lists.listed = Buffer<std::int32_t>(lists.device, size, "lists that are not the standard ones");
  std::int32_t* listed = lists.listed.data();
  const std::int32_t* source_boxes = lists.sources->boxes.data();
  const std::int32_t* target_boxes = lists.targets->boxes.data();
  workspace.fill(listed, size, 0xff);
  for_each(workspace, entries.given.size, [=] FARFOLD_WORKER(std::int64_t i) {
    const Entry entry = entries[i];
    if (entry.verdict != Verdict::pair) return;
    const std::int32_t box = target_boxes[entry.target];
    const std::int64_t column = (box & 7) * offset_count + entry.offset;
    listed[column * families + (box >> 3)] = source_boxes[entry.source];
  });
  workspace.wait();
}

}  // namespace

void apply_given_lists(Workspace& workspace, const CellSets& cells, const GivenLists& given,
                       Lists& lists) {
  const Entries entries{given, cells.sources, cells.targets};
  const EntryCounts counts = check_entries(workspace, entries);
  bool all_standard = true;
  std::uint64_t partial_levels = 0;
  for (int level = 0; level <= max_level; ++level) {
    // Distinct pairs within the slots are standard ones, so equal counts mean equal lists.
    const std::int64_t beyond_slots = counts[beyond_slots_bin + level];
    LevelLists& summary = lists.levels[level];
    summary.standard = beyond_slots == 0 && counts[level] == summary.pairs;
    summary.pairs = counts[level] + beyond_slots;
    all_standard = all_standard && summary.standard;
    if (!summary.standard && beyond_slots == 0) partial_levels |= std::uint64_t{1} << level;
  }
  if (!all_standard) store_entries(workspace, entries, lists);
  if (partial_levels != 0) find_omitted_cells(workspace, partial_levels, lists);
}

}  // namespace farfold::detail::FARFOLD_BACKEND

// Interaction lists against brute force.

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <utility>

#include "farfold/cuda/views.hpp"
#include "support/arrays.hpp"
#include "support/cells.hpp"
#include "support/devices.hpp"

namespace farfold::test {
namespace {

/// A target, an offset and a source.
using Link = std::array<std::int64_t, 3>;

std::vector<Link> links_of(const InteractionView& view) {
  std::vector<Link> links;
  for (std::int64_t target = 0; target < view.target_count(); ++target) {
    for (int offset = 0; offset < offset_count; ++offset) {
      const std::int32_t source = view.source(target, offset);
      if (source >= 0) links.push_back({target, offset, source});
    }
  }
  return links;
}

class Lists : public DeviceTest {
 protected:
  /// Where inputs may lie. On CUDA, host arrays must be uploaded.
  static std::vector<Device> homes() {
    return device().is_cuda() ? std::vector{device(), Device::cpu()} : std::vector{device()};
  }

  static void expect_pairs(const Interactions& lists, const Cells& sources, const Cells& targets,
                           const Pairs& pairs) {
    EXPECT_EQ(lists.source_count(), std::ssize(sources));
    ASSERT_EQ(lists.target_count(), std::ssize(targets));
    EXPECT_EQ(lists.pair_count(), std::ssize(pairs.targets));
    std::vector<Link> expected;
    for (std::size_t i = 0; i < pairs.targets.size(); ++i) {
      const Offset d = offset_between(targets[pairs.targets[i]], sources[pairs.sources[i]]);
      expected.push_back({pairs.targets[i], offset_index(d), pairs.sources[i]});
    }
    std::ranges::sort(expected);

    const Interactions on_host = lists.to(Device::cpu());
    const InteractionView view(on_host);
    EXPECT_TRUE(links_of(view) == expected);
    for (std::int64_t target = 0; target < view.target_count(); ++target) {
      ASSERT_EQ(view.level(target), targets[target].level);
      ASSERT_EQ(view.octant(target), octant(targets[target]));
    }
  }

  static void expect_standard(const Cells& cells) {
    const auto lists = Interactions::from_cells(copy_to(device(), cells));
    expect_pairs(lists, cells, cells, standard_pairs(cells, cells));
  }

  /// Gives the pairs as a table and in coordinate form, from both bases and each place.
  template <class Index>
  static void expect_given(const Cells& sources, const Cells& targets, const Pairs& pairs,
                           bool standard) {
    const auto slots = slot_table(pairs, targets.size());
    for (const Device& home : homes()) {
      for (const auto& [base, start] : {std::pair{IndexBase::zero, 0}, {IndexBase::one, 1}}) {
        const auto table = copy_to(home, rebased<Index>(slots, start));
        const auto to = copy_to(home, rebased<Index>(pairs.targets, start));
        const auto from = copy_to(home, rebased<Index>(pairs.sources, start));
        for (const Interactions& lists :
             {Interactions::from_slots(sources, targets, table, base, {device()}),
              Interactions::from_pairs(sources, targets, to, from, base, {device()})}) {
          expect_pairs(lists, sources, targets, pairs);
          EXPECT_EQ(lists.arrays().listed == nullptr, standard);
        }
      }
    }
  }
};

TEST_P(Lists, OfAFullLevelHoldAtMost189Cells) {
  expect_standard(full_level(3));
  // Along an axis of n cells there are 6 n - 8 pairs in slots, and 3 n - 2 of them are adjacent.
  const auto lists = Interactions::from_cells(full_level(6), {device()});
  EXPECT_EQ(lists.pair_count(), 376 * 376 * 376 - 190 * 190 * 190);
  const Interactions on_host = lists.to(Device::cpu());
  const Cells cells = full_level(6);
  const auto inner = std::ranges::find(cells, Cell{6, 31, 32, 33}) - cells.begin();
  int sources = 0;
  for (int slot = 0; slot < slot_count; ++slot) {
    const std::int32_t source = InteractionView(on_host).source_in_slot(inner, slot);
    if (source < 0) continue;
    ++sources;
    EXPECT_EQ(cells[source], (Cell{6, 28 + slot / 36, 30 + slot / 6 % 6, 30 + slot % 6}));
  }
  EXPECT_EQ(sources, 189);
}

TEST_P(Lists, OfRandomTreesAreTheStandardOnes) {
  for (std::uint64_t seed = 0; seed < 24; ++seed) {
    const int depth = 2 + static_cast<int>(seed % 8);
    SCOPED_TRACE(seed);
    expect_standard(random_tree(seed, depth, std::min(0.95, 2.2 / depth)));
  }
}

TEST_P(Lists, OfManyCellsDoNotDependOnTheirOrder) {
  const Cells shuffled = random_tree(1, 7, 0.65);
  ASSERT_GT(shuffled.size(), 50000U);
  const Cells reversed(shuffled.rbegin(), shuffled.rend());
  const auto lists = Interactions::from_cells(shuffled, {device()}).to(Device::cpu());
  const auto other = Interactions::from_cells(reversed);
  const InteractionView view(lists);
  const InteractionView other_view(other);
  const std::int64_t last = view.target_count() - 1;
  EXPECT_EQ(lists.pair_count(), other.pair_count());
  for (std::int64_t target = 0; target <= last; ++target) {
    const auto offset = static_cast<int>(target % offset_count);
    const std::int32_t source = view.source(target, offset);
    ASSERT_EQ(other_view.source(last - target, offset), source < 0 ? -1 : last - source);
  }
}

TEST_P(Lists, CrossEveryBitOfTheCoordinates) {
  Cells cells;
  for (const int level : {20, 21, 22, 31, 32, 33, 41, 42, 43, max_level}) {
    const std::int64_t end = std::int64_t{1} << level;
    cells = joined(cells, block({level, end / 2 - 2, end / 2 - 2, end / 2 - 2}, 4));
    // Opposite faces of the root are no neighbours.
    cells = joined(cells, block({level, 0, end - 3, 0}, 3));
    cells = joined(cells, block({level, end - 3, end - 3, 0}, 3));
  }
  expect_standard(cells);
}

TEST_P(Lists, JoinTwoSetsOfCells) {
  const Cells some = random_tree(1, 4, 0.6);
  for (const Cells& others : {random_tree(2, 5, 0.5), Cells{}, Cells{{0, 0, 0, 0}}}) {
    for (const auto& [sources, targets] : {std::pair{some, others}, {others, some}}) {
      for (const Device& home : homes()) {
        const auto lists = Interactions::from_cells(copy_to(home, sources),
                                                    copy_to(device(), targets), {device()});
        expect_pairs(lists, sources, targets, standard_pairs(sources, targets));
      }
    }
  }
}

TEST_P(Lists, MayBeEmpty) {
  expect_standard({});
  expect_given<std::int32_t>({}, {}, {}, true);
  expect_given<std::int32_t>({}, full_level(2), {}, true);
  expect_given<std::int32_t>(full_level(2), full_level(2), {}, false);
}

TEST_P(Lists, LiveWhereTheCellsAreUnlessToldOtherwise) {
  const Cells cells = random_tree(1, 3, 0.7);
  const auto there = copy_to(device(), cells);
  EXPECT_EQ(Interactions::from_cells(there).device().name(), device().name());
  const auto on_host = Interactions::from_cells(there, {Device::cpu()});
  EXPECT_FALSE(on_host.device().is_cuda());
  const Interactions moved = on_host.to(device());
  EXPECT_EQ(moved.device().name(), device().name());
  EXPECT_EQ(moved.to(device()).arrays().neighbours, moved.arrays().neighbours);
  expect_pairs(moved, cells, cells, standard_pairs(cells, cells));
}

TEST_P(Lists, ReadCellsFromAFieldOfTheCallersStructs) {
  struct Node {
    float mass;
    Cell cell;
    char tag[13];
  };
  const Cells cells = random_tree(3, 4, 0.6);
  std::vector<Node> nodes;
  for (const Cell& cell : cells) nodes.push_back({-1, cell, "not a cell"});
  for (const Device& home : homes()) {
    const auto structs = copy_to(home, nodes);
    for (const Device& builder : homes()) {
      expect_pairs(Interactions::from_cells({structs, &Node::cell}, {builder}), cells, cells,
                   standard_pairs(cells, cells));
    }
  }
}

TEST_P(Lists, AreRecognisedAsStandardHoweverTheyAreGiven) {
  const Cells cells = random_tree(4, 3, 0.7);
  const Pairs pairs = standard_pairs(cells, cells);
  expect_given<std::int32_t>(cells, cells, pairs, true);
  expect_given<std::uint64_t>(cells, cells, pairs, true);
}

TEST_P(Lists, KeepAnyGivenPairs) {
  const Cells sources = random_tree(5, 4, 0.6);
  const Cells targets = random_tree(6, 4, 0.6);
  const Pairs pairs = random_pairs(sources, targets, 0.5, 1);
  ASSERT_GT(pairs.targets.size(), 1000U);
  expect_given<std::int64_t>(sources, targets, pairs, false);
  expect_given<std::uint32_t>(sources, targets, pairs, false);
}

TEST_P(Lists, AreNotTakenForStandardBecauseTheCountsAgree) {
  // Cells 0 and 1 form the one standard pair, and 2 lies beyond the slots of 0.
  const Cells targets{{3, 4, 0, 0}};
  const Cells sources{{3, 4, 0, 0}, {3, 6, 0, 0}, {3, 1, 0, 0}};
  expect_given<std::int32_t>(sources, targets, {{0}, {1}}, true);
  expect_given<std::int32_t>(sources, targets, {{0}, {2}}, false);
}

FARFOLD_ON_EACH_DEVICE(Lists);

}  // namespace
}  // namespace farfold::test

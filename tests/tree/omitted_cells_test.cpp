// Given lists that leave out some cells altogether, against brute force. Also their copies.

#include <gtest/gtest.h>

#include <set>
#include <utility>

#include "farfold/octree.hpp"
#include "support/cells.hpp"
#include "support/devices.hpp"
#include "support/points.hpp"
#include "tree/lists.hpp"

namespace farfold::test {
namespace {

using detail::InteractionsAccess;
/// A target and a source.
using PairSet = std::set<std::pair<std::int64_t, std::int64_t>>;

PairSet set_of(const Pairs& pairs) {
  PairSet set;
  for (std::size_t i = 0; i < pairs.targets.size(); ++i) {
    set.emplace(pairs.targets[i], pairs.sources[i]);
  }
  return set;
}

Pairs reversed(const Pairs& pairs) { return {pairs.sources, pairs.targets}; }

/// The pairs of `arrays` on the chosen levels.
PairSet pairs_in(const detail::InteractionArrays& arrays,
                 std::uint64_t levels = ~std::uint64_t{0}) {
  PairSet set;
  for (std::int32_t box = 0; box < 8 * arrays.target_families; ++box) {
    if ((levels >> arrays.levels[box / 8] & 1) == 0) continue;
    for (int offset = 0; offset < offset_count; ++offset) {
      const std::int32_t source = arrays.source_box(box, offset);
      if (source >= 0) set.emplace(arrays.target_cells[box], arrays.source_cells[source]);
    }
  }
  return set;
}

struct Case {
  Cells sources, targets;
  Pairs standard, given;

  [[nodiscard]] Case transposed() const {
    return {targets, sources, reversed(standard), reversed(given)};
  }

  /// A bit for each level whose given pairs are the standard ones among the cells in them.
  [[nodiscard]] std::uint64_t standard_levels() const {
    const std::set<std::int64_t> from(given.sources.begin(), given.sources.end());
    const std::set<std::int64_t> to(given.targets.begin(), given.targets.end());
    PairSet differing = set_of(
        filtered(standard, [&](auto t, auto s) { return to.contains(t) && from.contains(s); }));
    for (const auto& pair : set_of(given)) {
      if (differing.erase(pair) == 0) differing.insert(pair);
    }
    std::uint64_t levels = ~std::uint64_t{0};
    for (const auto& pair : differing) levels &= ~(std::uint64_t{1} << targets[pair.first].level);
    return levels;
  }

  void expect_held_by(const Interactions& interactions) const {
    const Interactions on_host = interactions.to(Device::cpu());
    const detail::Lists& lists = InteractionsAccess::lists(on_host);
    const std::uint64_t levels = standard_levels();
    for (int level = 0; level <= max_level; ++level) {
      EXPECT_EQ(lists.levels[level].standard, (levels >> level & 1) != 0) << "level " << level;
    }
    EXPECT_EQ(on_host.pair_count(), std::ssize(given.targets));
    detail::InteractionArrays arrays = on_host.arrays();
    EXPECT_TRUE(pairs_in(arrays) == set_of(given));

    // As a folded level reads them.
    arrays.listed = nullptr;
    if (lists.listed_sources.size() != 0) arrays.source_cells = lists.listed_sources.data();
    if (lists.listed_targets.size() != 0) arrays.target_cells = lists.listed_targets.data();
    EXPECT_TRUE(pairs_in(arrays, levels) == set_of(filtered(given, [&](auto t, auto) {
                  return (levels >> targets[t].level & 1) != 0;
                })));
  }
};

constexpr int depth = 3;
constexpr std::uint64_t all_levels = ~std::uint64_t{0};

/// Bit 0 of `seed` omits sources, bit 1 omits targets, and bit 2 gives the targets their own tree.
Case thinned(std::uint64_t seed) {
  Case result;
  result.sources = random_tree(seed, depth, 0.5);
  result.targets = (seed & 4) != 0 ? random_tree(seed + 100, depth, 0.5) : result.sources;
  result.standard = standard_pairs(result.sources, result.targets);
  result.given = filtered(result.standard, [&](auto t, auto s) {
    return ((seed & 1) == 0 || s % 3 != 0) && ((seed & 2) == 0 || t % 4 != 0);
  });
  return result;
}

class OmittedCells : public DeviceTest {
 protected:
  static void expect_held(const Case& example) {
    const auto& [sources, targets, standard, given] = example;
    const auto on = [&](const Device& place) {
      return sources == targets ? Interactions::from_pairs(sources, given.targets, given.sources,
                                                           IndexBase::zero, {place})
                                : Interactions::from_pairs(sources, targets, given.targets,
                                                           given.sources, IndexBase::zero, {place});
    };
    const Interactions lists = on(device());
    example.expect_held_by(lists);
    example.transposed().expect_held_by(InteractionsAccess::transposed(lists, {}));
    if (device().is_cuda()) example.expect_held_by(on(Device::cpu()).to(device()));
  }
};

TEST_P(OmittedCells, LeaveTheListsStandard) {
  for (std::uint64_t seed = 0; seed < 16; ++seed) {
    SCOPED_TRACE(seed);
    const Case example = thinned(seed);
    ASSERT_FALSE(example.given.targets.empty());
    ASSERT_EQ(example.given.targets.size() < example.standard.targets.size(), seed % 4 != 0);
    ASSERT_EQ(example.standard_levels(), all_levels);
    expect_held(example);
  }
}

TEST_P(OmittedCells, MayBeAllOfALevelOrOfTheTree) {
  Case example = thinned(7);
  example.given =
      filtered(example.given, [&](auto t, auto) { return example.targets[t].level < depth; });
  expect_held(example);
  example.given = {};
  expect_held(example);
}

TEST_P(OmittedCells, DoNotExcuseOnePairMoreOrLess) {
  int spoiled = 0;
  for (std::uint64_t seed = 0; seed < 8; ++seed) {
    SCOPED_TRACE(seed);
    const Case whole = thinned(seed);
    const PairSet given = set_of(whole.given);
    const auto check = [&](const Case& example, std::int64_t target) {
      const std::uint64_t others = ~(std::uint64_t{1} << whole.targets[target].level);
      spoiled += example.standard_levels() == others ? 1 : 0;
      expect_held(example);
    };
    Case less = whole;
    less.given.targets.pop_back();
    less.given.sources.pop_back();
    check(less, whole.given.targets.back());

    // A pair of an omitted cell, and one beyond the slots.
    const PairSet standard = set_of(whole.standard);
    for (const Pairs& spare :
         {filtered(whole.standard, [&](auto t, auto s) { return !given.contains({t, s}); }),
          filtered(random_pairs(whole.sources, whole.targets, 1, seed),
                   [&](auto t, auto s) { return !standard.contains({t, s}); })}) {
      if (spare.targets.empty()) continue;
      Case more = whole;
      more.given.targets.push_back(spare.targets[0]);
      more.given.sources.push_back(spare.sources[0]);
      check(more, spare.targets[0]);
    }
  }
  EXPECT_EQ(spoiled, 8 + 6 + 8);
}

FARFOLD_ON_EACH_DEVICE(OmittedCells);

class MovedFrom : public DeviceTest {};

// NOLINTBEGIN(bugprone-use-after-move, performance-move-const-arg)
TEST_P(MovedFrom, OctreesAndListsStayWhole) {
  const Points points = lattice(5, 5, 5);
  Octree tree(points, {.leaf_size = 4, .device = device()});
  Octree other_tree = std::move(tree);
  other_tree = std::move(tree);
  EXPECT_EQ(tree.root_width(), other_tree.root_width());

  Interactions lists = Interactions::from_cells(tree.cells());
  Interactions other_lists = std::move(lists);
  other_lists = std::move(lists);
  EXPECT_GT(lists.pair_count(), 0);
  EXPECT_EQ(lists.arrays().neighbours, other_lists.arrays().neighbours);
}
// NOLINTEND(bugprone-use-after-move, performance-move-const-arg)

FARFOLD_ON_EACH_DEVICE(MovedFrom);

}  // namespace
}  // namespace farfold::test

// The trees of `Fmm` against their rules, applied serially from the root down.

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>

#include "fmm/geometry/geometry.hpp"
#include "support/devices.hpp"
#include "support/points.hpp"

namespace farfold::test {
namespace {

using detail::Geometry, detail::PointTree, detail::TreeRules;
/// A cell's level and coordinates, in an order.
using Place = std::array<std::int64_t, 4>;

Place place_of(const Cell& cell) { return {cell.level, cell.x, cell.y, cell.z}; }

struct Contents {
  std::int64_t points = 0;
  bool split = false;

  bool operator==(const Contents&) const = default;
};
using Tree = std::map<Place, Contents>;

/// One of the 27 cells around `cell`.
Place beside(Place cell, int neighbour, const TreeRules& rules) {
  const int steps[3] = {neighbour / 9 - 1, neighbour / 3 % 3 - 1, neighbour % 3 - 1};
  for (int axis = 0; axis < 3; ++axis) {
    cell[axis + 1] += steps[axis];
    const std::int64_t top_cells = rules.periodicity.cells[axis];
    if (top_cells == 0) continue;
    const std::int64_t period = top_cells << (cell[0] - rules.periodicity.level);
    cell[axis + 1] = (cell[axis + 1] + period) % period;
  }
  return cell;
}

/// The points as the tree keeps them, wrapped, and with one for each heap unless no cell may split.
Points points_in_cells(const PointTree& tree, const TreeRules& rules) {
  const std::vector<std::byte> bytes = tree.point_storage.to_host();
  const detail::PointArray stored{bytes.data(), tree.points.is_float, tree.points.size};
  std::map<Point, int> copies;
  for (std::int64_t i = 0; i < stored.size; ++i) ++copies[stored[i]];
  Points points;
  for (const auto& [point, count] : copies) {
    points.insert(points.end(), count < detail::least_heap || rules.deepest_level == 0 ? count : 1,
                  point);
  }
  return points;
}

/// With `sources` the points are separate targets.
Tree grow(Points points, const TreeRules& rules, const Tree* sources) {
  Tree tree;
  for (int level = 0; !points.empty(); ++level) {
    std::map<Place, Points> cells;
    for (const Point& point : points)
      cells[place_of(rules.root.locate(point, level))].push_back(point);
    const auto exceeds = [&](const Place& place, std::int64_t limit) {
      const auto found = cells.find(place);
      if (found == cells.end() || std::ssize(found->second) <= limit) return false;
      return std::ranges::any_of(found->second, [&](const Point& point) {
        return rules.root.locate(point) != rules.root.locate(found->second[0]);
      });
    };
    points.clear();
    for (const auto& [place, inside] : cells) {
      bool split =
          level < rules.least_level || (sources == nullptr && exceeds(place, rules.leaf_size));
      for (int neighbour = 0; neighbour < 27 && !split; ++neighbour) {
        const Place other = beside(place, neighbour, rules);
        if (sources == nullptr) {
          split = exceeds(other, 4 * rules.leaf_size);
        } else if (const auto found = sources->find(other); found != sources->end()) {
          const auto pairs = std::max<std::int64_t>(std::ssize(inside), 4) * found->second.points;
          split = found->second.split && static_cast<double>(pairs) > rules.coarse_pairs;
        }
      }
      split = split && level < rules.deepest_level;
      tree[place] = {std::ssize(inside), split};
      if (split) points.insert(points.end(), inside.begin(), inside.end());
    }
  }
  return tree;
}

/// Also checks that families follow in the order of their parents, and point back to them.
Tree read(const PointTree& built) {
  const auto parents = built.parents.to_host();
  const auto branches = built.branches.to_host();
  Tree tree;
  std::int32_t next = 1;
  for (std::int32_t box = 0; box < 8 * std::ssize(parents); ++box) {
    const detail::Branch& branch = branches[box / 8];
    const std::int32_t points = branch.bounds[box % 8 + 1] - branch.bounds[box % 8];
    const std::int32_t child = branch.children[box % 8];
    const Cell cell = parents[box / 8].child(box % 8);
    EXPECT_EQ(parents[box / 8].children >> box % 8 & 1, points > 0 ? 1U : 0U);
    if (points != 0) tree[place_of(cell)] = {points, child >= 0};
    if (child < 0) continue;
    EXPECT_EQ(child, next++);
    EXPECT_EQ(branches[child].parent_box, box);
    EXPECT_EQ(branches[child].bounds[0], branch.bounds[box % 8]);
    EXPECT_EQ(parents[child].child(0), (Cell{cell.level + 1, 2 * cell.x, 2 * cell.y, 2 * cell.z}));
  }
  EXPECT_EQ(next, std::ssize(parents));
  EXPECT_EQ(built.families->cell_count, std::ssize(tree));
  return tree;
}

/// Two cells that touch are near if one of them is a leaf.
std::int64_t near_pairs(const Tree& targets, const Tree& sources, const TreeRules& rules) {
  std::int64_t pairs = 0;
  for (const auto& [place, target] : targets) {
    for (int neighbour = 0; neighbour < 27 && place[0] >= rules.least_level; ++neighbour) {
      const auto source = sources.find(beside(place, neighbour, rules));
      if (source == sources.end() || (target.split && source->second.split)) continue;
      pairs += target.points * source->second.points;
    }
  }
  return pairs;
}

std::int64_t near_pairs(const detail::NearLists& lists) {
  const auto runs = lists.runs.to_host();
  std::int64_t pairs = 0;
  for (const auto& group : lists.groups.to_host()) {
    for (const auto [begin, end] : std::span(runs).subspan(group.first_run, group.runs)) {
      pairs += std::int64_t{group.targets} * (end - begin);
    }
  }
  return pairs;
}

/// A few clouds in and around the unit box, no smaller than `least`, and some coincident points.
Points clouds(Random& random, double least) {
  Points points;
  for (auto left = 1 + random() % 4; left > 0; --left) {
    const double size = random() % 2 == 0 ? 0.5 : std::pow(least, std::abs(uniform(random)));
    const double centre = random() % 2 == 0 ? 0 : uniform(random);
    const auto power = static_cast<double>(random() % 4);
    for (auto count = 1 + random() % 600; count > 0; --count) {
      const double reach = size * std::pow(0.55 + 0.45 * uniform(random), power);
      Point& point = points.emplace_back();
      for (double& x : point) x = centre + reach * uniform(random);
    }
    points.insert(points.end(), random() % 20, Point{uniform(random), uniform(random), 0.25});
  }
  return points;
}

class PointTrees : public DeviceTest {
 protected:
  /// Returns the greatest depth.
  static int expect_their_rules(const Point& period, double near_radius, double least_size,
                                std::int64_t tiny_sources = 0) {
    int depth = 0;
    for (std::uint64_t seed = 0; seed < 12; ++seed) {
      SCOPED_TRACE(seed);
      Random random(seed);
      const detail::GeometryBuilder builder{
          .device = device(),
          .is_float = false,
          .homogeneous = true,
          .leaf_size = std::array{1, 3, 8, 40}[seed % 4],
          .balances = false,
          .tiny_sources = tiny_sources,
          .near_radius = near_radius,
          .periodic = {detail::MappedKernel(Kernel::laplace()), {.period = period}, false}};
      const auto array = [](const Points& points) {
        return detail::PointArray{points.data(), false, std::ssize(points)};
      };
      Points points = clouds(random, least_size);
      const Geometry own = builder.build(array(points), std::nullopt, 0, {});
      expect_rules(own);
      depth = std::max(depth, own.sources->depth());

      // Targets among the sources keep their tree, and others may not.
      std::erase_if(points, [&](const Point&) { return random() % 3 != 0; });
      const Geometry among = builder.retarget(own, array(points), {});
      EXPECT_EQ(among.sources, own.sources);
      expect_rules(among);
      const Geometry apart = builder.retarget(own, array(clouds(random, least_size)), {});
      const std::int64_t pairs = expect_rules(apart);
      EXPECT_EQ(near_pairs(builder.reverse(apart, {})), pairs);
    }
    return depth;
  }

  /// Returns the near pairs.
  static std::int64_t expect_rules(const Geometry& geometry) {
    const TreeRules& rules = geometry.rules;
    const Tree sources = grow(points_in_cells(*geometry.sources, rules), rules, nullptr);
    const Tree targets = geometry.targets == geometry.sources
                             ? sources
                             : grow(points_in_cells(*geometry.targets, rules), rules, &sources);
    EXPECT_TRUE(read(*geometry.sources) == sources);
    EXPECT_TRUE(read(*geometry.targets) == targets);
    const std::int64_t pairs = near_pairs(targets, sources, rules);
    EXPECT_EQ(near_pairs(geometry.targets->near), pairs);
    return pairs;
  }
};

TEST_P(PointTrees, InOpenSpace) { EXPECT_GT(expect_their_rules({}, 0, 1e-3), 8); }

TEST_P(PointTrees, DeeperThanAWordOfTheKeys) { EXPECT_GT(expect_their_rules({}, 0, 1e-14), 42); }

TEST_P(PointTrees, EndAboveTheNearRadius) { EXPECT_LE(expect_their_rules({}, 0.02, 1e-2), 7); }

TEST_P(PointTrees, ThatAreOnlyARoot) { EXPECT_EQ(expect_their_rules({}, 0, 1e-2, 10000), 0); }

TEST_P(PointTrees, InPeriodicBoxes) {
  for (const Point& period : {Point{1, 1, 1}, Point{1, 2, 3}, Point{1, 1, 0}, Point{0, 0, 1}}) {
    EXPECT_GT(expect_their_rules(period, 0, 1e-3), 8);
  }
}

FARFOLD_ON_EACH_DEVICE(PointTrees);

}  // namespace
}  // namespace farfold::test

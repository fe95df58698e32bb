// Octrees against their definition.

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <span>

#include "farfold/interactions.hpp"
#include "farfold/octree.hpp"
#include "support/arrays.hpp"
#include "support/devices.hpp"
#include "support/points.hpp"
#include "tree/root_cube.hpp"

namespace farfold::test {
namespace {

/// Holds a tree to all that its header promises, which leaves only one tree possible in its root.
class Inspection {
 public:
  Inspection(const Octree& tree, const Points& points, std::int64_t leaf_size)
      : tree_(tree),
        points_(points),
        leaf_size_(leaf_size),
        nodes_(copy_from(tree.device(), tree.nodes())),
        order_(copy_from(tree.device(), tree.point_order())) {}

  void run() const {
    std::vector<std::int32_t> all(points_.size());
    std::iota(all.begin(), all.end(), 0);
    std::vector<std::int32_t> sorted = order_;
    std::ranges::sort(sorted);
    ASSERT_TRUE(sorted == all);
    ASSERT_FALSE(nodes_.empty());
    ASSERT_EQ(nodes_[0].cell, (Cell{0, 0, 0, 0}));
    ASSERT_EQ(nodes_[0].point_count, std::ssize(points_));

    // Children that follow in the order of their parents are sorted by level and along the curve.
    std::int32_t next_child = 1;
    for (const OctreeNode& node : nodes_) {
      ASSERT_GT(node.point_count, 0);
      ASSERT_EQ(count_outside(node), 0) << "on level " << node.cell.level;
      if (node.child_count == 0) {
        ASSERT_TRUE(node.point_count <= leaf_size_ || inseparable(node));
        continue;
      }
      ASSERT_GT(node.point_count, leaf_size_);
      ASSERT_EQ(node.first_child, next_child);
      next_child += node.child_count;
      ASSERT_LE(next_child, std::ssize(nodes_));
      ASSERT_NO_FATAL_FAILURE(check_children(node));
    }
    EXPECT_EQ(next_child, std::ssize(nodes_));
  }

  [[nodiscard]] std::int64_t depth() const { return nodes_.back().cell.level; }

 private:
  [[nodiscard]] std::span<const std::int32_t> points_of(const OctreeNode& node) const {
    return std::span(order_).subspan(node.first_point, node.point_count);
  }

  /// A point may miss its cell by the rounding of its own coordinates.
  [[nodiscard]] std::int64_t count_outside(const OctreeNode& node) const {
    const long double width = std::ldexp(tree_.root_width(), -static_cast<int>(node.cell.level));
    const Point origin = tree_.origin();
    const auto inside = [&](const Point& point, int axis, std::int64_t index) {
      const long double low = origin[axis] + width * index;
      const long double slack = 0x1p-51L * std::abs(point[axis]) + 0x1p-62L * tree_.root_width();
      return low - slack <= point[axis] && point[axis] <= low + width + slack;
    };
    return std::ranges::count_if(points_of(node), [&](std::int32_t i) {
      const Point& point = points_[i];
      return !inside(point, 0, node.cell.x) || !inside(point, 1, node.cell.y) ||
             !inside(point, 2, node.cell.z);
    });
  }

  [[nodiscard]] bool inseparable(const OctreeNode& node) const {
    const Point& first = points_[order_[node.first_point]];
    const double finest = std::ldexp(tree_.root_width(), -max_level);
    return std::ranges::all_of(points_of(node), [&](std::int32_t i) {
      return std::ranges::equal(points_[i], first,
                                [&](double a, double b) { return std::abs(a - b) <= finest; });
    });
  }

  void check_children(const OctreeNode& parent) const {
    std::int32_t next_point = parent.first_point;
    int last_octant = -1;
    for (const OctreeNode& child :
         std::span(nodes_).subspan(parent.first_child, parent.child_count)) {
      const Cell& cell = child.cell;
      ASSERT_EQ((Cell{cell.level - 1, cell.x / 2, cell.y / 2, cell.z / 2}), parent.cell);
      ASSERT_GT(octant(cell), last_octant);
      ASSERT_EQ(child.first_point, next_point);
      last_octant = octant(cell);
      next_point += child.point_count;
    }
    ASSERT_EQ(next_point, parent.first_point + parent.point_count);
  }

  const Octree& tree_;
  const Points& points_;
  std::int64_t leaf_size_;
  std::vector<OctreeNode> nodes_;
  std::vector<std::int32_t> order_;
};

/// Points in the cube of half width `size` around `centre`, drawn towards it by a `power` above 1.
Points cloud(int count, std::uint64_t seed, double power = 1, double size = 1, double centre = 0) {
  Random random(seed);
  Points points(count);
  for (Point& point : points) {
    const double reach = size * std::pow(std::abs(uniform(random)), power - 1);
    for (double& x : point) x = centre + reach * uniform(random);
  }
  return points;
}

class Octrees : public DeviceTest {
 protected:
  /// Returns the tree's depth.
  static std::int64_t expect_sound(const Points& points, std::int64_t leaf_size) {
    const Octree tree(copy_to(device(), points), {.leaf_size = leaf_size});
    EXPECT_EQ(tree.device().name(), device().name());
    const Inspection inspection(tree, points, leaf_size);
    inspection.run();
    EXPECT_EQ(Interactions::from_cells(tree.cells()).target_count(), std::ssize(tree.nodes()));
    return inspection.depth();
  }
};

TEST_P(Octrees, OfRandomClouds) {
  std::uint64_t seed = 0;
  for (const int count : {2, 33, 1000, 20000}) {
    for (const double power : {1, 4, 12}) {
      for (const int leaf_size : {1, 7, 32}) {
        SCOPED_TRACE(testing::Message() << count << " " << power << " " << leaf_size);
        expect_sound(cloud(count, ++seed, power), leaf_size);
      }
    }
  }
}

TEST_P(Octrees, OfAnySizeAndPlace) {
  for (const double size : {1e-200, 1e-9, 1e200}) {
    for (const double centre : {0.0, 0.9, -1.7, 3.0, 1e9}) {
      SCOPED_TRACE(testing::Message() << size << " " << centre);
      EXPECT_LE(expect_sound(cloud(500, 1, 1, size, centre * size), 8), 4);
    }
  }
}

TEST_P(Octrees, OfFewPoints) {
  EXPECT_EQ(expect_sound({{1, 2, 3}}, 1), 0);
  const Points axes{{1, 0, 0}, {-1, 0, 0}, {0, 1, 0}, {0, -1, 0}, {0, 0, 1}, {0, 0, -1}};
  EXPECT_GT(expect_sound(axes, 5), 0);
  EXPECT_EQ(expect_sound(axes, 6), 0);
  EXPECT_EQ(expect_sound(axes, std::numeric_limits<std::int64_t>::max()), 0);

  const Octree empty(Points{}, {.device = device()});
  EXPECT_TRUE(empty.nodes().empty());
  EXPECT_TRUE(empty.point_order().empty());
  EXPECT_GT(empty.root_width(), 0);
  EXPECT_EQ(Interactions::from_cells(empty.cells()).pair_count(), 0);
}

TEST_P(Octrees, StopAtCopiesOfOnePoint) {
  const Points copies(5000, {0, 0, 0});
  EXPECT_EQ(expect_sound(copies, 32), 0);
  EXPECT_EQ(expect_sound(with(copies, {2, 0, 0}), 32), 1);
  EXPECT_GT(expect_sound(with(with(copies, {2, 0, 0}), {1e-15, 0, 0}), 32), 42);
}

TEST_P(Octrees, OfLattices) {
  for (const Points& points : {lattice(16, 16, 16), lattice(64, 64, 0), lattice(4096, 0, 0)}) {
    expect_sound(points, 8);
    const double extent = points.back()[0];
    const double width = Octree(points, {.device = device()}).root_width();
    EXPECT_GE(width, 1.03 * extent);
    EXPECT_LE(width, 1.07 * extent);
  }
}

TEST_P(Octrees, ResolveManyPointsBesideADistantOutlier) {
  EXPECT_GT(expect_sound(with(lattice(16, 16, 16), {1e12, 0, 0}), 8), 36);
  EXPECT_GT(expect_sound(with(cloud(100000, 1), {-1e12, 0, 0}), 32), 40);
}

TEST_P(Octrees, AreTheSameFromFloatsAndFromEitherMemory) {
  std::vector<std::array<float, 3>> floats;
  Points doubles;
  for (const Point& point : cloud(5000, 1, 4)) {
    floats.push_back(
        {static_cast<float>(point[0]), static_cast<float>(point[1]), static_cast<float>(point[2])});
  }
  for (const auto& [x, y, z] : floats) doubles.push_back({x, y, z});
  const Octree expected(doubles);
  for (const Octree& tree :
       {Octree(copy_to(device(), floats)), Octree(floats, {.device = device()}),
        Octree(copy_to(device(), doubles), {.device = Device::cpu()})}) {
    EXPECT_EQ(tree.origin(), expected.origin());
    EXPECT_TRUE(
        std::ranges::equal(copy_from(tree.device(), tree.point_order()), expected.point_order()));
    EXPECT_TRUE(std::ranges::equal(copy_from(tree.device(), tree.nodes()), expected.nodes(), {},
                                   &OctreeNode::cell, &OctreeNode::cell));
  }
}

TEST_P(Octrees, OrderPointsByTheirKeysAndThenAsGiven) {
  for (const int count : {5, 700, 60000}) {
    for (const double power : {1, 12}) {
      Points points = cloud(count, 1, power);
      for (int i = 2; i < count; i += 2) points[i] = points[i % 3 == 0 ? 0 : i % 1000];
      const Octree tree(copy_to(device(), points), {.leaf_size = count});
      std::vector<Cell> cells;
      detail::Box box{points[0], points[0]};
      for (const Point& point : points) {
        for (int axis = 0; axis < 3; ++axis) {
          box.low[axis] = std::min(box.low[axis], point[axis]);
          box.high[axis] = std::max(box.high[axis], point[axis]);
        }
      }
      const detail::RootCube root(box, tree.root_width());
      for (const Point& point : points)
        cells.push_back(root.locate(point, detail::levels_per_word));
      std::vector<std::int32_t> expected(count);
      std::iota(expected.begin(), expected.end(), 0);
      std::ranges::stable_sort(expected, detail::precedes, [&](int i) { return cells[i]; });
      EXPECT_TRUE(copy_from(device(), tree.point_order()) == expected) << count << " " << power;
    }
  }
}

TEST(ManyPoints, HaveTheOrderOfTheCpuOn_cuda_) {
  FARFOLD_NEED_GPU();
  // A cluster that a sample misses, one that it finds, and sizes around the longest run to compare.
  for (const int clustered : {0, 256, 257, 700, 100'000}) {
    Points points = cloud(2'100'000, 1);
    const Points cluster = cloud(clustered, 2, 1, 2e-6, 0.3);
    for (int i = 0; i < clustered; ++i) points[std::size_t{7} * i] = cluster[i];
    const Octree tree(copy_to(Device::cuda(), points));
    EXPECT_TRUE(std::ranges::equal(copy_from(tree.device(), tree.point_order()),
                                   Octree(points).point_order()))
        << clustered;
  }
}

TEST(RootCubes, LocateCoarselyAsTheyDoExactlyAtTheFacesOfCells) {
  Random random(1);
  for (const double low : {-0.9, -1e-3, 0.7, -3.1e5}) {
    const detail::Box box{{low, low, low}, {low + 1, low + 1, low + 1}};
    for (const detail::RootCube& root :
         {detail::RootCube(box, detail::root_width(box)),
          detail::RootCube(box, detail::Tiling{{0.7, 2.3, 0}, {1, 3, 2}, 0.7, 2})}) {
      for (int i = 0; i < 3000; ++i) {
        Point point{};
        for (int axis = 0; axis < 3; ++axis) {
          const double face = std::floor(0x1p18 * (1 + 0.9 * uniform(random)));
          const double beside = std::ldexp(uniform(random), -static_cast<int>(random() % 40));
          point[axis] = root.origin()[axis] + (face + beside) * 0x1p-21 * root.sides()[axis];
        }
        ASSERT_EQ(root.locate_coarsely(point), root.locate(point, detail::levels_per_word));
      }
    }
  }
}

FARFOLD_ON_EACH_DEVICE(Octrees);

}  // namespace
}  // namespace farfold::test

// Points to potentials through `Octree`, `Interactions` and `M2L`, against exact sums over lattices
// of unit charges.

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>

#include "farfold/cuda/views.hpp"
#include "m2l/variant.hpp"
#include "support/arrays.hpp"
#include "support/devices.hpp"
#include "support/kernels.hpp"
#include "support/points.hpp"

namespace farfold::test {
namespace {

constexpr OperatorOptions accuracy{6, 1e-5};
/// Interpolation at order 6 leaves about 1e-5, and a single value may have ten times that.
constexpr double bound = 1e-4;

/// An octree with its arrays on the host.
struct Tree {
  Tree(const Points& given, const Device& device)
      : points(given),
        octree(given, {.leaf_size = 8, .device = device}),
        nodes(copy_from(device, octree.nodes())),
        order(copy_from(device, octree.point_order())) {}

  [[nodiscard]] std::span<const std::int32_t> points_of(std::size_t node) const {
    return std::span(order).subspan(nodes[node].first_point, nodes[node].point_count);
  }

  /// Adds a unit charge at a point to an expansion of one of the nodes that hold it.
  void add_point(std::size_t node, std::int32_t point, double* expansion) const {
    const Cell& cell = nodes[node].cell;
    const double half = std::ldexp(octree.root_width(), -1 - static_cast<int>(cell.level));
    const auto along = [&](int axis, std::int64_t index) {
      const double centre = octree.origin()[axis] + static_cast<double>(2 * index + 1) * half;
      return (points[point][axis] - centre) / half;
    };
    add_charge(accuracy.order, {along(0, cell.x), along(1, cell.y), along(2, cell.z)}, 1,
               expansion);
  }

  Points points;
  Octree octree;
  std::vector<OctreeNode> nodes;
  std::vector<std::int32_t> order;
};

class Lattices : public DeviceTest {
 protected:
  /// Takes all that the lists reach from the locals, and sums the other points directly.
  static void expect_potential(const Kernel& kernel, const Points& points, std::int32_t target,
                               double exact) {
    const Tree tree(points, device());
    Problem problem(Operators(kernel, tree.octree.root_width(), accuracy), {});
    const std::size_t length = problem.operators.nodes();
    problem.lists = Interactions::from_cells(tree.octree.cells());
    problem.multipoles.assign(tree.nodes.size() * length, 0);
    for (std::size_t node = 0; node < tree.nodes.size(); ++node) {
      for (const std::int32_t point : tree.points_of(node)) {
        tree.add_point(node, point, &problem.multipoles[node * length]);
      }
    }
    const Values locals = Plan({device().is_cuda(), Precision::f64, {}}, problem)
                              .apply(problem.multipoles, Values(problem.multipoles.size()));

    const Interactions on_host = problem.lists.to(Device::cpu());
    const InteractionView lists(on_host);
    double potential = 0;
    std::vector<bool> reached(points.size());
    for (std::int64_t node = 0; node < std::ssize(tree.nodes); ++node) {
      if (std::ranges::count(tree.points_of(node), target) == 0) continue;
      Values weights(length);
      tree.add_point(node, target, weights.data());
      potential += std::inner_product(weights.begin(), weights.end(), &locals[node * length], 0.0);
      for (int slot = 0; slot < slot_count; ++slot) {
        const std::int32_t source = lists.source_in_slot(node, slot);
        if (source < 0) continue;
        for (const std::int32_t point : tree.points_of(source)) reached[point] = true;
      }
    }
    EXPECT_GT(std::ranges::count(reached, true), 0.9 * points.size());

    const Point& t = points[target];
    for (std::size_t i = 0; i < points.size(); ++i) {
      const Point& s = points[i];
      if (!reached[i] && s != t) potential += kernel(t[0] - s[0], t[1] - s[1], t[2] - s[2]);
    }
    EXPECT_NEAR(potential / exact, 1, bound) << kernel.traits().name;
  }

  static constexpr double corner_potential = 368.4051111595;
  const Points cube = lattice(16, 16, 16);
};

TEST_P(Lattices, InACubeAPlaneAndALine) {
  expect_potential(Kernel::laplace(), cube, 0, corner_potential);
  expect_potential(Kernel::laplace(), cube, 17 * 17 * 17 - 1, corner_potential);
  expect_potential(Kernel::laplace(), lattice(64, 64, 0), 0, 117.4669309565);
  expect_potential(Kernel::laplace(), lattice(4096, 0, 0), 0, 8.895103896966);
}

TEST_P(Lattices, WithADistantOutlier) {
  expect_potential(Kernel::laplace(), with(cube, {1e12, 0, 0}), 0, corner_potential);
}

TEST_P(Lattices, WithTwoKernelsOfOneName) {
  expect_potential(Kernel::yukawa(0.1), cube, 0, 113.0424351365);
  expect_potential(Kernel::yukawa(0.2), cube, 0, 46.53418491772);
}

TEST_P(Lattices, WithKernelsOfTheUsersOwn) {
  const Kernel slanted(
      [](double x, double y, double z) { return (x + 2 * y) / std::pow(norm(x, y, z), 3); },
      {.name = "slanted", .homogeneity = -2});
  expect_potential(slanted, cube, 0, -56.50252106443);
  expect_potential(slanted, cube, 16 * 17 * 17, -18.83417368814);

  const Kernel thin_plate(
      [](double x, double y, double z) {
        return (x * x + y * y + z * z) * std::log(norm(x, y, z));
      },
      {.name = "thin plate", .parity = {Parity::even, Parity::even, Parity::even}});
  expect_potential(thin_plate, cube, 0, 3714896.213175);
}

FARFOLD_ON_EACH_DEVICE(Lattices);

}  // namespace
}  // namespace farfold::test

#include "m2l/problem.hpp"

#include <algorithm>
#include <cmath>

#include "farfold/octree.hpp"
#include "m2l/upward.hpp"
#include "machine/host.hpp"
#include "machine/machine.hpp"
#include "random.hpp"

namespace farfold::bench {
namespace {

constexpr int charges_per_cell = 32;

Cell morton_cell(int level, std::int64_t key) {
  Cell cell{level, 0, 0, 0};
  for (int bit = 0; bit < level; ++bit, key >>= 3) {
    cell.x |= (key >> 2 & 1) << bit;
    cell.y |= (key >> 1 & 1) << bit;
    cell.z |= (key & 1) << bit;
  }
  return cell;
}

/// Along the Morton curve, the axis with the highest differing bit decides.
bool precedes(const Cell& a, const Cell& b) {
  if (a.level != b.level) return a.level < b.level;
  const auto lower_top_bit = [](std::int64_t u, std::int64_t v) { return u < v && u < (u ^ v); };
  const std::int64_t x = a.x ^ b.x;
  const std::int64_t y = a.y ^ b.y;
  const std::int64_t z = a.z ^ b.z;
  if (lower_top_bit(x | y, z)) return a.z < b.z;
  return lower_top_bit(x, y) ? a.y < b.y : a.x < b.x;
}

template <class Real>
Problem<Real> empty_problem(std::int64_t cells, int nodes, double root_width) {
  require_host_memory(cells * (sizeof(Cell) + nodes * sizeof(Real)), "the multipoles");
  return {root_width, nodes, std::vector<Cell>(cells),
          std::make_unique_for_overwrite<Real[]>(cells * nodes)};
}

/// Sets the multipoles of cells `first` to `last` to what `add(cell, sum)` sums in double.
template <class Real, class Add>
void fill_multipoles(Problem<Real>& problem, std::int64_t first, std::int64_t last,
                     const Add& add) {
#pragma omp parallel for schedule(dynamic, 256)
  for (std::int64_t cell = first; cell < last; ++cell) {
    Expansion sum;
    std::fill_n(sum.begin(), problem.nodes, 0.0);
    add(cell, sum.data());
    std::copy_n(sum.begin(), problem.nodes, &problem.multipoles[cell * problem.nodes]);
  }
}

/// An `Octree`'s arrays, on the host.
struct HostTree {
  std::array<double, 3> origin;
  double root_width;
  std::vector<OctreeNode> nodes;
  std::vector<std::int32_t> point_order;
};

HostTree build_tree(const Points& points, std::int64_t leaf_size, const Device& device) {
  const Octree tree(points.positions, {.leaf_size = leaf_size, .device = device});
  const auto machine = make_machine(device);
  return {tree.origin(), tree.root_width(), machine->to_host(tree.nodes()),
          machine->to_host(tree.point_order())};
}

void add_points(const Upward& upward, const HostTree& tree, const OctreeNode& leaf,
                const Points& points, double* multipole) {
  const double cells_across = std::ldexp(1.0, static_cast<int>(leaf.cell.level));
  const std::array corner = {leaf.cell.x, leaf.cell.y, leaf.cell.z};
  for (const auto point : std::span(tree.point_order).subspan(leaf.first_point, leaf.point_count)) {
    Charge charge{{}, points.charges[point]};
    for (int axis = 0; axis < 3; ++axis) {
      const double in_root = (points.positions[point][axis] - tree.origin[axis]) / tree.root_width;
      const double in_cell = in_root * cells_across - static_cast<double>(corner[axis]);
      // On the deepest levels, rounding can put a point outside its cell.
      charge.place[axis] = std::clamp(2 * in_cell - 1, -1.0, 1.0);
    }
    upward.add_charge(charge, multipole);
  }
}

}  // namespace

template <class Real>
Problem<Real> full_level(int level, int order) {
  const Upward upward(order);
  const std::int64_t count = std::int64_t{1} << (3 * level);
  auto problem = empty_problem<Real>(count, upward.nodes(), 1.0);
  fill_multipoles(problem, 0, count, [&](std::int64_t cell, double* sum) {
    problem.cells[cell] = morton_cell(level, cell);
    Random random(cell);
    for (int i = 0; i < charges_per_cell; ++i) {
      upward.add_charge(
          {{random.symmetric(), random.symmetric(), random.symmetric()}, random.symmetric()}, sum);
    }
  });
  return problem;
}

template <class Real>
Problem<Real> tree_of(const Points& points, std::int64_t leaf_size, int order,
                      const Device& device) {
  const Upward upward(order);
  const HostTree tree = build_tree(points, leaf_size, device);
  auto problem = empty_problem<Real>(std::ssize(tree.nodes), upward.nodes(), tree.root_width);
  std::ranges::transform(tree.nodes, problem.cells.begin(), &OctreeNode::cell);

  const auto add = [&](std::int64_t cell, double* sum) {
    const OctreeNode& node = tree.nodes[cell];
    if (node.child_count == 0) add_points(upward, tree, node, points, sum);
    for (std::int64_t child = node.first_child; child < node.first_child + node.child_count;
         ++child) {
      Expansion below;
      std::copy_n(&problem.multipoles[child * problem.nodes], problem.nodes, below.begin());
      upward.add_child(octant(problem.cells[child]), below.data(), sum);
    }
  };
  const auto begin = problem.cells.begin();
  for (std::int64_t level = problem.cells.back().level; level >= 0; --level) {
    const auto cells = std::ranges::equal_range(problem.cells, level, {}, &Cell::level);
    fill_multipoles(problem, cells.begin() - begin, cells.end() - begin, add);
  }
  return problem;
}

std::int64_t find_cell(std::span<const Cell> cells, const Cell& cell) {
  const std::int64_t across = std::int64_t{1} << cell.level;
  if (std::min({cell.x, cell.y, cell.z}) < 0 || std::max({cell.x, cell.y, cell.z}) >= across) {
    return -1;
  }
  const auto found = std::ranges::lower_bound(cells, cell, precedes);
  return found != cells.end() && *found == cell ? found - cells.begin() : -1;
}

template Problem<float> full_level(int, int);
template Problem<double> full_level(int, int);
template Problem<float> tree_of(const Points&, std::int64_t, int, const Device&);
template Problem<double> tree_of(const Points&, std::int64_t, int, const Device&);

}  // namespace farfold::bench

#include "fmm/pairs/block_tree.hpp"

#include <algorithm>
#include <cmath>

#include "core/arithmetic.hpp"
#include "fmm/pairs/portable/search.hpp"

namespace farfold::detail::FARFOLD_BACKEND {
namespace {

/// A cell's place along Hilbert's curve, for `levels_per_word`. Each level turns and mirrors the
/// finer ones, after which the octants spell a Gray code.
FARFOLD_WORKER std::uint64_t hilbert_key(const Cell& cell) {
  std::uint32_t x[3] = {static_cast<std::uint32_t>(cell.x), static_cast<std::uint32_t>(cell.y),
                        static_cast<std::uint32_t>(cell.z)};
  std::uint64_t key = 0;
  for (int level = levels_per_word - 1; level >= 0; --level) {
    const std::uint32_t finer = (1U << level) - 1;
    FARFOLD_UNROLL
    for (std::uint32_t& along : x) {
      const std::uint32_t bit = along >> level & 1;
      key = key << 1 | (bit ^ (key & 1));
      const std::uint32_t change = bit != 0 ? finer : (x[0] ^ along) & finer;
      x[0] ^= change;
      if (bit == 0) along ^= change;
    }
  }
  return key;
}

/// A row is a box of one level. The blocks also write their points' balls.
struct BoundBoxes {
  static constexpr int lanes = block_points;

  BlockView tree;
  const double* inverse_radii;
  Ball* balls;
  Bounds* bounds;
  int level = 0;

  FARFOLD_STAGE void operator()(std::int64_t row, int lane, int width) const {
    const std::int64_t count =
        level == 0 ? tree.points.size : tree.level_begin[level] - tree.level_begin[level - 1];
    Bounds all{{INFINITY, INFINITY, INFINITY}, {-INFINITY, -INFINITY, -INFINITY}, 0};
    const auto join = [&](const float* low, const float* high, float square) {
      for (int axis = 0; axis < 3; ++axis) {
        all.low[axis] = std::min(all.low[axis], low[axis]);
        all.high[axis] = std::max(all.high[axis], high[axis]);
      }
      all.square = std::max(all.square, square);
    };
    for (std::int64_t i = row * lanes + lane; i < std::min(count, (row + 1) * lanes); i += width) {
      if (level == 0) {
        const std::int32_t point = tree.order[i];
        const Ball ball =
            tree.ball(tree.points[point], inverse_radii != nullptr ? 1 / inverse_radii[point] : 0);
        balls[i] = ball;
        join(ball.centre, ball.centre, ball.square);
      } else {
        const Bounds child = bounds[tree.level_begin[level - 1] + i];
        join(child.low, child.high, child.square);
      }
    }
    for (int axis = 0; axis < 3; ++axis) {
      all.low[axis] = -row_maximum(-all.low[axis]);
      all.high[axis] = row_maximum(all.high[axis]);
    }
    all.square = row_maximum(all.square);
    if (lane == 0) bounds[tree.level_begin[level] + row] = all;
  }
};

}  // namespace

void build_blocks(Workspace& workspace, PointArray points, const double* inverse_radii,
                  const SearchSpace& space, BlockTree& tree) {
  BlockView& view = tree.view;
  view.points = points;
  view.lattice = space.lattice;
  double width = space.root.width();
  for (int axis = 0; axis < 3; ++axis) {
    // Floats have most detail around 0.
    const double low = space.root.origin()[axis];
    view.origin[axis] = std::clamp(0.0, low, low + space.root.sides()[axis]);
    if (!space.lattice.repeats[axis]) continue;
    view.images[axis] = static_cast<int>(space.radius / space.lattice.height(axis) + 1.001);
    width = std::max(width, space.lattice.height(axis));
  }
  // So a float holds the squares of distances down to 1e-30 of the root.
  view.scale = std::ldexp(1.0, 40 - std::ilogb(width));
  for (auto count = static_cast<std::int32_t>(points.size); count > 1 || view.levels < 2;
       ++view.levels) {
    count = ceil_div(count, block_points);
    view.level_begin[view.levels + 1] = view.level_begin[view.levels] + count;
  }
  tree.balls = Buffer<Ball>(workspace.device(), points.size, "the search for close pairs");
  tree.bounds = Buffer<Bounds>(workspace.device(), view.level_begin[view.levels],
                               "the search for close pairs");
  tree.order = Buffer<std::int32_t>(workspace.device(), points.size, "the search for close pairs");
  const Workspace::Frame frame(workspace);
  auto* const keys = workspace.take<std::uint64_t>(points.size, "the search for close pairs");
  const RootCube root = space.root;
  for_each(workspace, points.size, [=] FARFOLD_WORKER(std::int64_t i) {
    keys[i] = hilbert_key(root.locate_coarsely(points[i]));
  });
  sort_keys(workspace, keys, tree.order.data(), points.size);
  view.order = tree.order.data();
  view.balls = tree.balls.data();
  view.bounds = tree.bounds.data();
  BoundBoxes step{view, inverse_radii, tree.balls.data(), tree.bounds.data()};
  for (; step.level < view.levels; ++step.level) {
    for_each_group(view.level_begin[step.level + 1] - view.level_begin[step.level], step,
                   workspace.stream());
  }
}

}  // namespace farfold::detail::FARFOLD_BACKEND

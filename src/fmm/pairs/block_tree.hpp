#pragma once

// Boxes for finding the sources within a radius of a target. Each 32 consecutive points along
// Hilbert's curve are a block, and each 32 boxes have one above them, so that a warp tests a box's
// children at once. The jumps of Morton's curve would have a search meet three times the blocks.
// All is in float, and errs toward finding too much.

#include <cmath>
#include <cstdint>

#include "fmm/geometry/point_tree.hpp"

namespace farfold::detail {

inline constexpr int block_points = 32;

/// A point, and the square of its radius.
struct alignas(16) Ball {
  float centre[3];
  float square;
};

/// The box around the centres of some balls, and the largest of their squares.
struct alignas(16) Bounds {
  float low[3], high[3];
  float square;
};

struct BlockView {
  static constexpr int most_levels = 7;

  PointArray points;
  Lattice lattice;
  int images[3];  ///< so many cells on either side may be within a radius
  Point origin;
  double scale;
  const std::int32_t* order;  ///< [ball]: the point
  const Ball* balls;
  const Bounds* bounds;
  int levels;  ///< at least 2, from the blocks up to one box
  std::int32_t level_begin[most_levels + 1];

  /// The radius grows by more than the rounding of this centre and of any other within it.
  [[nodiscard]] FARFOLD_HOST_DEVICE Ball ball(const Point& x, double radius) const {
    Ball made{};
    float size = 0;
    for (int axis = 0; axis < 3; ++axis) {
      made.centre[axis] = static_cast<float>((x[axis] - origin[axis]) * scale);
      size += std::fabs(made.centre[axis]);
    }
    const float grown = static_cast<float>(radius * scale) * (1 + 0x1p-20F) + size * 0x1p-22F;
    made.square = grown * grown;
    return made;
  }
};

struct BlockTree {
  Buffer<std::int32_t> order;
  Buffer<Ball> balls;
  Buffer<Bounds> bounds;
  BlockView view{};
};

/// What a search must serve.
struct SearchSpace {
  RootCube root;
  Lattice lattice;
  double radius;  ///< the largest, of a source or of a target
};

#define FARFOLD_PORTABLE_BLOCKS                                                           \
  /* `inverse_radii` may be null, for none. There is at least one point. */               \
  void build_blocks(Workspace& workspace, PointArray points, const double* inverse_radii, \
                    const SearchSpace& space, BlockTree& tree);

namespace on_cpu {
FARFOLD_PORTABLE_BLOCKS
}  // namespace on_cpu

namespace on_cuda {
FARFOLD_PORTABLE_BLOCKS
}  // namespace on_cuda

#undef FARFOLD_PORTABLE_BLOCKS

}  // namespace farfold::detail

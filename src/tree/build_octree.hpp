#pragma once

// Octree building, on points that are already on the workspace's device. That device is current.

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "core/buffer.hpp"
#include "farfold/octree.hpp"
#include "tree/root_cube.hpp"
#include "tree/workspace.hpp"

namespace farfold::detail {

/// What an `Octree` shows.
struct Tree {
  RootCube root;
  Buffer<OctreeNode> nodes;
  Buffer<std::int32_t> point_order;
};

/// A good `expected_bytes` for the workspace.
constexpr std::size_t octree_workspace_bytes(std::int64_t points) {
  return static_cast<std::size_t>(23 * points);
}

// `bound_points` refuses coordinates that are not finite, and returns the box around the points.
// `bound_along` takes finite points, and returns the box around their dot products with three axes.
// `build_octree` fills the rest of a `tree` whose root holds them. All need at least one point,
// and wait for the stream.

namespace on_cpu {
Box bound_points(Workspace& workspace, PointArray points, std::string_view name);
Box bound_along(Workspace& workspace, PointArray points, std::array<Point, 3> axes);
void build_octree(Workspace& workspace, PointArray points, std::int64_t leaf_size, Tree& tree);
}  // namespace on_cpu

namespace on_cuda {
Box bound_points(Workspace& workspace, PointArray points, std::string_view name);
Box bound_along(Workspace& workspace, PointArray points, std::array<Point, 3> axes);
void build_octree(Workspace& workspace, PointArray points, std::int64_t leaf_size, Tree& tree);
}  // namespace on_cuda

}  // namespace farfold::detail

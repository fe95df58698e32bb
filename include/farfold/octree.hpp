#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>

#include "farfold/array_view.hpp"
#include "farfold/cell.hpp"
#include "farfold/device.hpp"
#include "farfold/options.hpp"

namespace farfold {

struct OctreeOptions {
  FARFOLD_MEMBERS(FARFOLD_OCTREE_OPTIONS)  // see farfold/options.h
};

/// A cell of an `Octree`, with its points and its children.
struct OctreeNode {
  Cell cell;
  std::int32_t first_point;  ///< into `Octree::point_order()`
  std::int32_t point_count;
  std::int32_t first_child;  ///< into `Octree::nodes()`; siblings are consecutive
  std::int32_t child_count;  ///< 0 for a leaf
};

/// An adaptive octree of the cells that hold points. Its arrays are on `device()`. Immutable:
/// copies share them.
class Octree {
 public:
  /// Takes up to 2e9 points, in host or device memory, and waits for the device.
  /// @throws Error `not_finite`, naming the first point with a NaN or infinite coordinate.
  explicit Octree(ArrayView<const std::array<double, 3>> points, const OctreeOptions& options = {});
  explicit Octree(ArrayView<const std::array<float, 3>> points, const OctreeOptions& options = {});
  // A move copies too, so that no object is ever empty.
  Octree(const Octree&) = default;
  Octree& operator=(const Octree&) = default;

  [[nodiscard]] const Device& device() const noexcept;
  /// The root's lowest corner. A cell's centre is origin + (x + 0.5) * root_width / 2^level.
  [[nodiscard]] std::array<double, 3> origin() const noexcept;
  [[nodiscard]] double root_width() const noexcept;

  /// Sorted by level, then along the Morton curve. Empty if there are no points.
  [[nodiscard]] std::span<const OctreeNode> nodes() const noexcept;
  /// The nodes' cells, for `Interactions`.
  [[nodiscard]] CellView cells() const noexcept;
  /// The caller's indices of the points, so ordered that each node's are consecutive.
  [[nodiscard]] std::span<const std::int32_t> point_order() const noexcept;

 private:
  struct State;

  std::shared_ptr<const State> state_;
};

}  // namespace farfold

#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "distributed/fmm/space.hpp"

namespace farfold::detail {

/// An octree of one rank's own points on the host, which says what other ranks need of them.
struct OwnTree {
  struct Node {
    Point centre;
    double width;
    std::int32_t begin, end;  ///< of its points
    std::int32_t first_child, children;
    int level, octant;
    double radius;  ///< the largest of its points

    [[nodiscard]] std::int32_t count() const { return end - begin; }
  };

  /// Sorts the `slots` of `sites` along the curve.
  OwnTree(const SharedSpace& space, const Sites& sites, std::span<std::int32_t> slots);

  [[nodiscard]] std::span<const Node> children(const Node& node) const {
    return {nodes.data() + node.first_child, static_cast<std::size_t>(node.children)};
  }

  /// A few hundred that cover the points.
  std::vector<Region> regions;
  /// The root comes first, if there are points.
  std::vector<Node> nodes;
  std::vector<Point> placed;
};

}  // namespace farfold::detail

#pragma once

// From the caller's points to those that the library works with: in three dimensions, and in the
// coordinates in which the kernel has no anisotropy.

#include <string_view>

#include "core/point_array.hpp"
#include "farfold/kernel.hpp"
#include "strided.hpp"
#include "tree/workspace.hpp"

namespace farfold::detail {

/// A kernel as `base`(`map` * r).
struct MappedKernel {
  explicit MappedKernel(const Kernel& kernel);

  /// No distance grows by a larger factor under the map.
  [[nodiscard]] double stretch() const;

  Kernel base;
  PointMap map;
};

/// Returns the points as they are, or a copy in the workspace. Mapped points are in double.
PointArray place_points(Workspace& workspace, PointArray points, const PointMap& map,
                        std::string_view name);

}  // namespace farfold::detail

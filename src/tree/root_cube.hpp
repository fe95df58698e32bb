#pragma once

#include <array>
#include <cmath>
#include <cstdint>

#include "farfold/cell.hpp"

namespace farfold::detail {

using Point = std::array<double, 3>;

/// The root of an octree, and the map from points to its cells of `max_level`.
///
/// Subtracting a distant origin would round away the detail of points near 0, as when an outlier
/// stretches the root. So each axis measures from an anchor that subtracts exactly: the origin if
/// the cube lies far from 0, and otherwise 0, which is then a whole number of cells from the
/// origin.
class RootCube {
 public:
  /// The unit cube.
  RootCube() = default;

  /// A padded cube around the box from `low` to `high`.
  /// @throws Error `invalid_argument` if that cube is beyond the range of a double.
  RootCube(const Point& low, const Point& high);

  [[nodiscard]] const Point& origin() const noexcept { return origin_; }
  [[nodiscard]] double width() const noexcept { return width_; }

  /// The cell of `level` that holds a point of the box, to the rounding of the point itself.
  [[nodiscard]] FARFOLD_HOST_DEVICE Cell locate(const Point& point, int level = max_level) const {
    const int shift = max_level - level;
    return {level, finest(point, 0) >> shift, finest(point, 1) >> shift, finest(point, 2) >> shift};
  }

 private:
  static constexpr auto finest_cells = static_cast<double>(std::int64_t{1} << max_level);

  [[nodiscard]] FARFOLD_HOST_DEVICE std::int64_t finest(const Point& point, int axis) const {
    const double cells = (point[axis] - anchor_[axis]) / width_ * finest_cells;
    return static_cast<std::int64_t>(std::floor(cells)) - anchor_to_origin_[axis];
  }

  Point origin_{};
  double width_ = 1;
  Point anchor_{};
  std::array<std::int64_t, 3> anchor_to_origin_{};  ///< in cells of `max_level`
};

}  // namespace farfold::detail

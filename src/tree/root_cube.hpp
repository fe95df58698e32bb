#pragma once

#include <array>
#include <cmath>
#include <cstdint>

#include "core/point_array.hpp"
#include "farfold/cell.hpp"

namespace farfold::detail {

struct Box {
  Point low, high;
};

/// A width for a root around `box`: padded, and rounded up to `bits` <= 6 bits.
/// @throws Error `invalid_argument` if it is beyond the range of a double.
double root_width(const Box& box, int bits = 6);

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

  /// A cube around `box`, of a `root_width` for that box or for a larger one.
  /// @throws Error `invalid_argument` if that cube is beyond the range of a double.
  RootCube(const Box& box, double width);

  [[nodiscard]] bool holds(const Box& box) const;

  [[nodiscard]] const Point& origin() const noexcept { return origin_; }
  [[nodiscard]] double width() const noexcept { return width_; }

  /// The cell of `level` that holds a point of the box.
  [[nodiscard]] FARFOLD_HOST_DEVICE Cell locate(const Point& point, int level = max_level) const {
    const int shift = max_level - level;
    return {level, finest(point, 0).cell >> shift, finest(point, 1).cell >> shift,
            finest(point, 2).cell >> shift};
  }

  /// Where the point lies in that cell, from -1 to 1.
  [[nodiscard]] FARFOLD_HOST_DEVICE double place(const Point& point, int level, int axis) const {
    const auto [cell, fraction] = finest(point, axis);
    const std::int64_t cells = std::int64_t{1} << (max_level - level);
    const double inside = static_cast<double>(cell & (cells - 1)) + fraction;
    return 2 * inside / static_cast<double>(cells) - 1;
  }

 private:
  struct Finest {
    std::int64_t cell;
    double fraction;
  };

  /// A long division in two steps, as a double has fewer bits than the result. The width has so
  /// few that the first step's remainder is exact.
  [[nodiscard]] FARFOLD_HOST_DEVICE Finest finest(const Point& point, int axis) const {
    constexpr std::int64_t fine_cells = std::int64_t{1} << (max_level - 40);
    const double step = width_ * 0x1p-40;
    const double distance = point[axis] - anchor_[axis];
    const std::int64_t coarse = round_down(distance / step);
    const double fine = (distance - static_cast<double>(coarse) * step) / step * fine_cells;
    const std::int64_t whole = round_down(fine);
    return {coarse * fine_cells + whole - anchor_to_origin_[axis],
            fine - static_cast<double>(whole)};
  }

  /// Baseline x86-64 has no instruction for `floor`.
  FARFOLD_HOST_DEVICE static std::int64_t round_down(double value) {
    const auto whole = static_cast<std::int64_t>(value);
    return whole - (static_cast<double>(whole) > value ? 1 : 0);
  }

  Point origin_{};
  double width_ = 1;
  Point anchor_{};
  std::array<std::int64_t, 3> anchor_to_origin_{};  ///< in cells of `max_level`
};

}  // namespace farfold::detail

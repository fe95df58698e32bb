#pragma once

#include <array>
#include <cmath>
#include <cstdint>

#include "core/point_array.hpp"
#include "farfold/cell.hpp"
#include "tree/morton.hpp"

namespace farfold::detail {

struct Box {
  Point low, high;
};

/// A width for a root around `box`: padded, and rounded up to `bits` <= 6 bits.
/// @throws Error `invalid_argument` if it is beyond the range of a double.
double root_width(const Box& box, int bits = 6);

/// The top cells of a periodic box, which fill a block at the root's lowest corner.
struct Tiling {
  Point period;              ///< 0 along an open axis
  std::array<int, 3> cells;  ///< of the block
  double width;              ///< a cell's shortest side, and its side along an open axis
  int level;

  [[nodiscard]] double side(int axis) const {
    return period[axis] == 0 ? width : period[axis] / cells[axis];
  }
  /// Where the box ends. It begins one period earlier, which is exact.
  [[nodiscard]] double seam(int axis) const;
};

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

  /// The root of a tiling whose block has room for `box` along the open axes. It's stretched as the
  /// top cells are, and holds only that block.
  RootCube(const Box& box, const Tiling& tiling);

  [[nodiscard]] bool holds(const Box& box) const;

  [[nodiscard]] const Point& origin() const noexcept { return origin_; }
  [[nodiscard]] double width() const noexcept { return width_; }
  [[nodiscard]] const Point& sides() const noexcept { return sides_; }

  /// The cell of `level` that holds a point of the box.
  [[nodiscard]] FARFOLD_HOST_DEVICE Cell locate(const Point& point, int level = max_level) const {
    const int shift = max_level - level;
    return {level, finest(point, 0).cell >> shift, finest(point, 1).cell >> shift,
            finest(point, 2).cell >> shift};
  }

  /// The same for `levels_per_word`, but quickly: only a point at a face needs the long division.
  [[nodiscard]] FARFOLD_HOST_DEVICE Cell locate_coarsely(const Point& point) const {
    constexpr double margin = 0x1p-24;  // of a cell, which is 8 times the most that `place` errs
    std::int32_t cell[3];
    bool clear = true;
    for (int axis = 0; axis < 3; ++axis) {
      const double place =
          (point[axis] - anchor_[axis]) * coarse_scale_[axis] - coarse_origin_[axis];
      cell[axis] = static_cast<std::int32_t>(place);
      clear &= std::fabs(place - cell[axis] - 0.5) < 0.5 - margin;
    }
    return clear ? Cell{levels_per_word, cell[0], cell[1], cell[2]}
                 : locate(point, levels_per_word);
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

  void surround(const Box& box, int axis);
  void scale_coarsely();

  /// A long division in two steps, as a double has fewer bits than the result. The first step's
  /// remainder is exact: an open root's width has so few bits, and a period takes a fused product.
  [[nodiscard]] FARFOLD_HOST_DEVICE Finest finest(const Point& point, int axis) const {
    constexpr std::int64_t fine_cells = std::int64_t{1} << (max_level - 40);
    const double step = sides_[axis] * 0x1p-40;
    const double distance = point[axis] - anchor_[axis];
    const std::int64_t coarse = round_down(distance / step);
    const auto steps = static_cast<double>(coarse);
    const double rest = tiled_ ? std::fma(-steps, step, distance) : distance - steps * step;
    const double fine = rest / step * fine_cells;
    const std::int64_t whole = round_down(fine);
    std::int64_t cell = coarse * fine_cells + whole - anchor_to_origin_[axis];
    // A block's ends are rounded.
    if (tiled_) cell = cell < 0 ? 0 : cell > last_[axis] ? last_[axis] : cell;
    return {cell, fine - static_cast<double>(whole)};
  }

  /// Baseline x86-64 has no instruction for `floor`.
  FARFOLD_HOST_DEVICE static std::int64_t round_down(double value) {
    const auto whole = static_cast<std::int64_t>(value);
    return whole - (static_cast<double>(whole) > value ? 1 : 0);
  }

  Point origin_{};
  double width_ = 1;
  Point sides_ = {1, 1, 1};
  Point held_ = {1, 1, 1};  ///< from the origin on
  bool tiled_ = false;
  std::array<std::int64_t, 3> last_{};  ///< if tiled: the block's last cell of `max_level`
  Point anchor_{};
  std::array<std::int64_t, 3> anchor_to_origin_{};  ///< in cells of `max_level`
  /// In cells of `levels_per_word`: a unit of length, and `anchor_to_origin_`.
  Point coarse_scale_ = {1 << levels_per_word, 1 << levels_per_word, 1 << levels_per_word};
  Point coarse_origin_{};
};

}  // namespace farfold::detail

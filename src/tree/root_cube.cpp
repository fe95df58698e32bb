#include "tree/root_cube.hpp"

#include <algorithm>

#include "core/fail.hpp"

namespace farfold::detail {
namespace {

/// Moves lattices off the faces of the cells.
constexpr double padding = 1.03;
/// With so few bits in the width, moving points keep their operators, and the corners and centres
/// of cells are exact doubles down to level 52 - width_bits.
constexpr int width_bits = 6;
/// Keeps the width of the finest cells a normal number.
constexpr double least_width = 0x1p-900;
/// An origin near 0 is a whole number of this level's cells away from it.
constexpr int origin_level = 24;

double padded_width(double extent) {
  if (extent == 0) return 1;
  int exponent = 0;
  const double fraction = std::frexp(std::max(padding * extent, least_width), &exponent);
  return std::ldexp(std::ceil(std::ldexp(fraction, width_bits)), exponent - width_bits);
}

}  // namespace

RootCube::RootCube(const Point& low, const Point& high) {
  int longest = 0;
  for (int axis = 1; axis < 3; ++axis) {
    if (high[axis] - low[axis] > high[longest] - low[longest]) longest = axis;
  }
  const auto require_finite = [&](double value, int axis) {
    if (std::isfinite(value)) return;
    fail(ErrorCode::invalid_argument, "points reach from ", low[axis], " to ", high[axis],
         " along ", "xyz"[axis], ": a cube around them is beyond the range of a double");
  };
  width_ = padded_width(high[longest] - low[longest]);
  require_finite(width_, longest);

  for (int axis = 0; axis < 3; ++axis) {
    // Centring would put a plane of points on a face at every level. A third is never near one.
    const double origin = low[axis] - (width_ - (high[axis] - low[axis])) / 3;
    require_finite(origin + width_, axis);
    const double widths = origin / width_;
    if (widths <= -2 || widths >= 1) {
      // All points are within a factor 2 of the origin, so the differences are exact.
      origin_[axis] = anchor_[axis] = origin;
    } else {
      const double cells = std::floor(std::ldexp(widths, origin_level));
      origin_[axis] = cells * std::ldexp(width_, -origin_level);
      anchor_to_origin_[axis] = static_cast<std::int64_t>(cells) << (max_level - origin_level);
      require_finite(origin_[axis], axis);
    }
  }
}

}  // namespace farfold::detail

#include "tree/root_cube.hpp"

#include <algorithm>
#include <numbers>

#include "core/fail.hpp"

namespace farfold::detail {
namespace {

/// Moves lattices off the faces of the cells.
constexpr double padding = 1.03;
/// Keeps the width of the finest cells a normal number.
constexpr double least_width = 0x1p-900;
/// An origin near 0 is a whole number of this level's cells away from it.
constexpr int origin_level = 24;

void require_finite(double value, const Box& box, int axis) {
  if (std::isfinite(value)) return;
  fail(ErrorCode::invalid_argument, "points reach from ", box.low[axis], " to ", box.high[axis],
       " along ", "xyz"[axis], ": a cube around them is beyond the range of a double");
}

}  // namespace

// With few bits in the width, moving points keep their operators, and the corners and centres of
// cells are exact doubles down to level 52 - bits.
double root_width(const Box& box, int bits) {
  const auto extent = [&](int axis) { return box.high[axis] - box.low[axis]; };
  const int longest = std::ranges::max({0, 1, 2}, {}, extent);
  if (extent(longest) == 0) return 1;
  int exponent = 0;
  const double fraction = std::frexp(std::max(padding * extent(longest), least_width), &exponent);
  const double width = std::ldexp(std::ceil(std::ldexp(fraction, bits)), exponent - bits);
  require_finite(width, box, longest);
  return width;
}

bool RootCube::holds(const Box& box) const {
  return std::ranges::all_of(std::array{0, 1, 2}, [&](int axis) {
    return box.low[axis] >= origin_[axis] && box.high[axis] - origin_[axis] < held_[axis];
  });
}

// No crystal has planes on the cells' faces, where errors are largest. And 0 is well inside, so
// that points near it keep their detail.
double Tiling::seam(int axis) const {
  constexpr double golden_section = 2 - std::numbers::phi;
  const int before_zero = cells[axis] / 3;
  return period[axis] - (before_zero + golden_section) * side(axis);
}

RootCube::RootCube(const Box& box, double width)
    : width_(width), sides_{width, width, width}, held_(sides_) {
  for (int axis = 0; axis < 3; ++axis) surround(box, axis);
  scale_coarsely();
}

RootCube::RootCube(const Box& box, const Tiling& tiling)
    : width_(std::ldexp(tiling.width, tiling.level)), tiled_(true) {
  for (int axis = 0; axis < 3; ++axis) {
    sides_[axis] = std::ldexp(tiling.side(axis), tiling.level);
    held_[axis] = tiling.cells[axis] * tiling.side(axis);
    last_[axis] = (std::int64_t{tiling.cells[axis]} << (max_level - tiling.level)) - 1;
    if (tiling.period[axis] == 0) {
      surround(box, axis);
    } else {
      origin_[axis] = tiling.seam(axis) - tiling.period[axis];
      anchor_to_origin_[axis] = std::llround(std::ldexp(origin_[axis] / sides_[axis], max_level));
    }
  }
  scale_coarsely();
}

void RootCube::scale_coarsely() {
  for (int axis = 0; axis < 3; ++axis) {
    coarse_scale_[axis] = (1 << levels_per_word) / sides_[axis];
    coarse_origin_[axis] =
        std::ldexp(static_cast<double>(anchor_to_origin_[axis]), levels_per_word - max_level);
  }
}

void RootCube::surround(const Box& box, int axis) {
  const auto& [low, high] = box;
  // Centring would put a plane of points on a face at every level. A third is never near one.
  const double origin = low[axis] - (held_[axis] - (high[axis] - low[axis])) / 3;
  require_finite(origin + width_, box, axis);
  const double widths = origin / width_;
  if (widths <= -2 || widths >= 1) {
    // All points are within a factor 2 of the origin, so the differences are exact.
    origin_[axis] = anchor_[axis] = origin;
  } else {
    const double cells = std::floor(std::ldexp(widths, origin_level));
    origin_[axis] = cells * std::ldexp(width_, -origin_level);
    anchor_to_origin_[axis] = static_cast<std::int64_t>(cells) << (max_level - origin_level);
    require_finite(origin_[axis], box, axis);
  }
}

}  // namespace farfold::detail

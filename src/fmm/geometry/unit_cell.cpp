#include "fmm/geometry/unit_cell.hpp"

#include <algorithm>
#include <cmath>

#include "core/fail.hpp"

namespace farfold::detail {

UnitCell::UnitCell(const Lattice& of, const Point& seam, const Box& span) : lattice(of) {
  const Point periods = lattice.lengths();
  Point low{};     // in the lattice's basis
  Point counts{};  // likewise
  Point given = periods;
  for (int axis = 0; axis < 3; ++axis) {
    if (lattice.repeats[axis]) {
      low[axis] = seam[axis] / periods[axis] - 1;
      counts[axis] = 1;
      continue;
    }
    const double extent = span.high[axis] - span.low[axis];
    if (!(extent <= most_elongation * lattice.shortest())) {
      fail(ErrorCode::unsupported, "along an open axis the points span ",
           extent / lattice.shortest(), " of the shortest period, but the limit is ",
           most_elongation);
    }
    // In steps, so that moving points mostly keep their cell.
    const double step = std::ldexp(1.0, std::ilogb(std::max(extent, lattice.shortest())) - 3);
    low[axis] = step * std::floor(span.low[axis] / step);
    given[axis] = counts[axis] = step * (std::floor(span.high[axis] / step) + 1) - low[axis];
  }
  origin = lattice.shifted({}, low);
  std::array axes = {0, 1, 2};
  std::ranges::stable_sort(axes, std::greater(), [&](int axis) { return given[axis]; });
  for (int row = 0; const int axis : axes) {
    for (int i = 0; i < 3; ++i) {
      sides[row][i] = lattice.vectors[axis][i] * counts[axis];
      duals[row][i] = lattice.duals[axis][i] / counts[axis];
    }
    lengths[row] = given[axis];
    heights[row] = lattice.height(axis) * counts[axis];
    repeats[row++] = lattice.repeats[axis];
  }
}

NearBlock UnitCell::near_block(double ratio) const {
  NearBlock block{};
  for (int axis = 0; axis < 3; ++axis) {
    if (!repeats[axis]) continue;
    block.in_supercell[axis] = static_cast<std::int64_t>((lengths[0] / lengths[axis] - 1) / 2);
    const double height = static_cast<double>(block.supercell_side(axis)) * heights[axis];
    block.supercells[axis] = static_cast<std::int64_t>(std::ceil(lengths[0] / ratio / height));
  }
  return block;
}

Box UnitCell::box_with_images() const {
  const NearBlock block = near_block(1);
  Box box{origin, origin};
  bool is_first = true;
  for (int axis = 0; axis < 3; ++axis) {
    const auto cells = static_cast<double>(block.cells(axis));
    for (int i = 0; i < 3; ++i) {
      const auto [low, high] =
          std::minmax({(is_first ? 0 : -cells) * sides[axis][i], (cells + 1) * sides[axis][i]});
      box.low[i] += low;
      box.high[i] += high;
    }
    is_first = is_first && !repeats[axis];
  }
  return box;
}

double UnitCell::width_holding(double share) const {
  const double volume = std::abs(dot(sides[0], cross(sides[1], sides[2])));
  // It may be wider than the shortest side, or than the two shortest.
  return std::max(
      {std::cbrt(share * volume), std::sqrt(share * volume / heights[2]), share * heights[0]});
}

double UnitCell::images_within(double width) const {
  double images = 1;
  for (int axis = 0; axis < 3; ++axis) {
    if (repeats[axis]) images *= std::max(width / lengths[axis], 1.0);
  }
  return images;
}

}  // namespace farfold::detail

#pragma once

#include <array>
#include <cstdint>

#include "farfold/cell.hpp"

namespace farfold::detail {

using Point = std::array<double, 3>;

/// Whose rounding periodic copies are found to. A part of the points may not show the whole's.
enum class Digits : std::uint8_t { as_shown, of_floats, of_doubles };

/// Points of either precision, read as doubles.
struct PointArray {
  const void* first = nullptr;
  bool is_float = false;
  std::int64_t size = 0;
  /// 2 only as the caller gives them: `place_points` (fmm/geometry/placing.hpp) must come before
  /// any reading.
  int dimension = 3;
  Digits digits = Digits::as_shown;

  [[nodiscard]] std::int64_t bytes() const { return size * dimension * (is_float ? 4 : 8); }

  [[nodiscard]] FARFOLD_HOST_DEVICE double coordinate(std::int64_t i, int axis) const {
    return is_float ? static_cast<const float*>(first)[3 * i + axis]
                    : static_cast<const double*>(first)[3 * i + axis];
  }

  FARFOLD_HOST_DEVICE Point operator[](std::int64_t i) const {
    return {coordinate(i, 0), coordinate(i, 1), coordinate(i, 2)};
  }
};

}  // namespace farfold::detail

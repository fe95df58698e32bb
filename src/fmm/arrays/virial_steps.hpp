#pragma once

// The steps of `VirialSum`, for `for_each_row`.

#include <cmath>
#include <cstdint>

#include "core/point_array.hpp"
#include "m2l/for_each_row.hpp"
#include "strided.hpp"

namespace farfold::detail {

/// A part of a virial.
struct VirialTerms {
  static constexpr int entries = 9;

  /// [a][b], and then the sum of |charge times potential|.
  double values[entries + 1];

  /// Adds `factor` times lever[a] times gradient[b].
  FARFOLD_HOST_DEVICE void add(double factor, const Point& lever, const Point& gradient) {
    for (int a = 0; a < 3; ++a) {
      for (int b = 0; b < 3; ++b) values[3 * a + b] += factor * lever[a] * gradient[b];
    }
  }

  FARFOLD_HOST_DEVICE void sum_over_row(int width) {
    for (double& value : values) value = row_sum(value, width);
  }
};

/// Brings a product of two of the arithmetic's values back to the caller's units.
FARFOLD_HOST_DEVICE inline double unscaled(double product, const Scale* scale) {
  return scale == nullptr ? product : product * scale->fields * scale->fields;
}

/// x, times the matrix of a map or its transpose.
FARFOLD_HOST_DEVICE inline Point mapped_by(const PointMap& map, const Point& x,
                                           bool transposed = false) {
  if (!map.is_set) return x;
  Point y{};
  for (int a = 0; a < 3; ++a) {
    for (int b = 0; b < 3; ++b) y[a] += (transposed ? map.matrix[b][a] : map.matrix[a][b]) * x[b];
  }
  return y;
}

/// Calls `term(item, terms)` for all items. A row is some consecutive ones.
template <class Term>
struct SumVirialTerms {
  static constexpr int lanes = row_block_threads;

  Term term;
  std::int64_t items, items_a_row;
  VirialTerms* sums;  ///< [row]

  FARFOLD_HOST_DEVICE void operator()(std::int64_t row, int lane, int width) const {
    const std::int64_t end = (row + 1) * items_a_row < items ? (row + 1) * items_a_row : items;
    VirialTerms sum{};
    for (std::int64_t item = row * items_a_row + lane; item < end; item += width) term(item, sum);
    sum.sum_over_row(width);
    if (lane == 0) sums[row] = sum;
  }
};

/// The term of a point: `factor` times (x - origin) ⊗ charge times gradient.
struct PointMoment {
  PointArray points;
  const std::int32_t* order;  ///< [point]: its item of the arrays, or null for its own index
  ValueArray charges, gradient;
  double factor;
  const Point* origin = nullptr;  ///< on the device, or null for 0
  ValueArray potential = {};      ///< for the last of `VirialTerms::values`
  PointMap unmap = {};            ///< from the points' coordinates to the gradient's

  FARFOLD_HOST_DEVICE void operator()(std::int64_t point, VirialTerms& terms) const {
    const std::int64_t item = order != nullptr ? order[point] : point;
    const double charge = charges.read(item, 0);
    terms.add(factor * charge, lever(point), mapped_by(unmap, gradient_of(item), true));
    terms.values[VirialTerms::entries] += std::fabs(charge * potential.read(item, 0));
  }

  [[nodiscard]] FARFOLD_HOST_DEVICE Point lever(std::int64_t point) const {
    Point x = points[point];
    for (int axis = 0; origin != nullptr && axis < 3; ++axis) x[axis] -= (*origin)[axis];
    return x;
  }

  [[nodiscard]] FARFOLD_HOST_DEVICE Point gradient_of(std::int64_t item) const {
    return {gradient.read(item, 0, 0), gradient.read(item, 0, 1), gradient.read(item, 0, 2)};
  }
};

/// The one term of a matrix that is on the device.
struct GivenMatrix {
  const double* entries;

  FARFOLD_HOST_DEVICE void operator()(std::int64_t /*only*/, VirialTerms& terms) const {
    for (int i = 0; i < VirialTerms::entries; ++i) terms.values[i] += entries[i];
  }
};

/// The median of some evenly spaced points along each axis, which no outlier moves. It has one row.
struct FindCentre {
  static constexpr int lanes = row_block_threads;
  static constexpr int samples = 31;

  PointArray points;
  Point* centre;

  FARFOLD_HOST_DEVICE void operator()(std::int64_t /*row*/, int lane, int width) const {
    for (int task = lane; task < 3 * samples; task += width) {
      const int axis = task / samples;
      const auto sample = [&](int i) {
        return points.coordinate((2 * i + 1) * points.size / (2 * samples), axis);
      };
      const double own = sample(task % samples);
      int rank = 0;
      for (int i = 0; i < samples; ++i) {
        const double other = sample(i);
        rank += other < own || (other == own && i < task % samples) ? 1 : 0;
      }
      if (rank == samples / 2) (*centre)[axis] = own;
    }
  }
};

/// Adds up all parts, and takes them to the caller's coordinates. It has one row.
struct FinishVirial {
  static constexpr int lanes = row_block_threads;

  const VirialTerms* parts;
  int count;
  double factor;
  PointMap map, unmap;
  ValueArray virial;
  VirialTerms* total;  ///< as the caller's array holds it

  FARFOLD_HOST_DEVICE void operator()(std::int64_t /*row*/, int lane, int width) const {
    VirialTerms sum{};
    for (int part = lane; part < count; part += width) {
      for (int i = 0; i <= VirialTerms::entries; ++i) sum.values[i] += parts[part].values[i];
    }
    sum.sum_over_row(width);
    if (lane != 0) return;
    VirialTerms result{};
    for (int a = 0; a < 3; ++a) {
      Point axis{};
      axis[a] = 1;
      const Point row = {sum.values[3 * a], sum.values[3 * a + 1], sum.values[3 * a + 2]};
      result.add(factor, mapped_by(unmap, axis), mapped_by(map, row, true));
    }
    result.values[VirialTerms::entries] = factor * sum.values[VirialTerms::entries];
    virial.typed([&](auto array) {
      for (int i = 0; i < VirialTerms::entries; ++i) {
        array.first[i] =
            static_cast<std::remove_pointer_t<decltype(array.first)>>(result.values[i]);
        result.values[i] = array.first[i];
      }
    });
    *total = result;
  }
};

}  // namespace farfold::detail

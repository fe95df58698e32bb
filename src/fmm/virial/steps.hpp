#pragma once

// The steps of fmm/virial, for `for_each_row`.

#include <cmath>
#include <cstdint>

#include "fmm/arrays/virial_steps.hpp"

namespace farfold::detail {

/// A row is a value.
struct Narrow {
  static constexpr int lanes = 1;

  const double* from;
  float* to;

  FARFOLD_HOST_DEVICE void operator()(std::int64_t row, int /*lane*/, int /*width*/) const {
    to[row] = static_cast<float>(from[row]);
  }
};

/// What a check needs to judge a virial: its total, and a record of each sampled target. A row is
/// one of those.
struct ReadVirial {
  static constexpr int lanes = 1;
  static constexpr int first_record = VirialTerms::entries + 1;
  /// The charge times the length of its lever, and then the gradient that the moment had.
  static constexpr int record_size = 4;

  PointMoment moments;
  const VirialTerms* total;
  const std::int32_t* places;
  double* values;

  static std::int64_t size(int picks) { return first_record + std::int64_t{picks} * record_size; }

  FARFOLD_HOST_DEVICE void operator()(std::int64_t row, int /*lane*/, int /*width*/) const {
    for (int i = 0; row == 0 && i < first_record; ++i) values[i] = total->values[i];
    if (moments.order == nullptr) return;  // it was summed by pairs
    const std::int64_t item = moments.order[places[row]];
    const Point lever = mapped_by(moments.unmap, moments.lever(places[row]));
    double* const record = values + first_record + row * record_size;
    record[0] = moments.charges.read(item, 0) *
                std::sqrt(lever[0] * lever[0] + lever[1] * lever[1] + lever[2] * lever[2]);
    for (int axis = 0; axis < 3; ++axis) record[1 + axis] = moments.gradient.read(item, 0, axis);
  }
};

}  // namespace farfold::detail

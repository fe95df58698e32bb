#pragma once

#include "fmm/sums/vector_steps.hpp"
#include "strided.hpp"

namespace farfold::detail {

/// The axes of the `value`-th second derivative among a field's values.
FARFOLD_HOST_DEVICE constexpr int first_axis(int value) {
  return value < 7 ? value - 4 : value / 9;
}
FARFOLD_HOST_DEVICE constexpr int second_axis(int value) {
  return value < 7 ? value - 4 : value == 7 ? 1 : 2;
}

/// A function of r with its derivatives, in the order of a field's values.
template <int derivatives, class N>
struct Jet {
  static constexpr int size = field_values(derivatives);

  N values[size];

  /// Of a radial function b[0], where b[n + 1] is -1/r d/dr of b[n].
  FARFOLD_HOST_DEVICE static Jet radial(const N* b, const N* r) {
    Jet jet;
    jet.values[0] = b[0];
    FARFOLD_IN_REGISTERS
    for (int i = 1; i < size; ++i) {
      jet.values[i] = i < 4 ? -b[1] * r[i - 1] : b[2] * r[first_axis(i)] * r[second_axis(i)];
      if (4 <= i && i < 7) jet.values[i] -= b[1];
    }
    return jet;
  }

  FARFOLD_HOST_DEVICE void add(const N& factor, const Jet& jet) {
    FARFOLD_IN_REGISTERS
    for (int i = 0; i < size; ++i) values[i] += factor * jet.values[i];
  }

  /// Adds (slope . r) jet.
  FARFOLD_HOST_DEVICE void add(const N* slope, const N* r, const Jet& jet) {
    add(slope[0] * r[0] + slope[1] * r[1] + slope[2] * r[2], jet);
    FARFOLD_IN_REGISTERS
    for (int i = 1; i < size; ++i) {
      values[i] += i < 4 ? slope[i - 1] * jet.values[0]
                         : slope[first_axis(i)] * jet.values[1 + second_axis(i)] +
                               slope[second_axis(i)] * jet.values[1 + first_axis(i)];
    }
  }

  /// Adds r[axis] jet.
  FARFOLD_HOST_DEVICE void add_along(int axis, const N* r, const Jet& jet) {
    add(r[axis], jet);
    FARFOLD_IN_REGISTERS
    for (int i = 1; i < size; ++i) {
      if (i == 1 + axis) values[i] += jet.values[0];
      if (i >= 4 && first_axis(i) == axis) values[i] += jet.values[1 + second_axis(i)];
      if (i >= 4 && second_axis(i) == axis) values[i] += jet.values[1 + first_axis(i)];
    }
  }
};

}  // namespace farfold::detail

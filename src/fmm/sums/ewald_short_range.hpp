#pragma once

// The short range of Ewald's sum, as a step for `for_each_row`.

#include "fmm/sums/ewald_chunk.hpp"

namespace farfold::detail {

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

struct ShortRangeJob {
  SourceChunk<double> chunk;
  int slices;
  const Point* targets;
  std::int64_t target_count;
  bool dipoles;
  double kappa;
  double inverse_cutoff;
  double periods[3], inverse_periods[3];  ///< as the points have them, and 0 along an open axis
  int images[3];                          ///< the nearest so many may lie within the cutoff
  SmoothPart smooth;
  double* partial;  ///< [slice][target][value]
};

/// The kernel less its smooth part. A row is [slice][target]. With three components it's the
/// stokeslet, which is split as I b[0] + r r^T b[1].
template <int components, int derivatives>
struct SumShortRange : ShortRangeJob {
  static constexpr int lanes = 32;
  static constexpr int orders = derivatives + (components == 1 ? 2 : 3);

  FARFOLD_HOST_DEVICE void operator()(std::int64_t row, int lane, int width) const {
    run<Number<double>>(row, lane, width);
  }

  template <class N>
  FARFOLD_HOST_DEVICE void run(std::int64_t row, int lane, int width) const {
    constexpr double rounder = 0x1.8p52;
    const auto slice = static_cast<int>(row / target_count);
    const Point target = targets[row % target_count];
    Jet<derivatives, N> sums[components] = {};
    const int end = chunk.slice_begin(slice + 1, slices);
    for (int at = chunk.slice_begin(slice, slices) + lane; at < end; at += width * N::lanes) {
      N apart[3];
      N nearest[3];
      FARFOLD_IN_REGISTERS
      for (int axis = 0; axis < 3; ++axis) {
        apart[axis] = target[axis] - chunk.load<N>(at, axis);
        nearest[axis] =
            apart[axis] * inverse_periods[axis] - 0.5 * (images[axis] - 1) + rounder - rounder;
      }
      const auto along = [&](int axis, const N& image) {
        return (apart[axis] - image * periods[axis]) * inverse_cutoff;
      };
      N x = nearest[0];
      for (int i = 0; i < images[0]; ++i, x += 1) {
        N y = nearest[1];
        for (int j = 0; j < images[1]; ++j, y += 1) {
          N z = nearest[2];
          for (int k = 0; k < images[2]; ++k, z += 1) {
            const N r[3] = {along(0, x), along(1, y), along(2, z)};
            const N square = r[0] * r[0] + r[1] * r[1] + r[2] * r[2];
            if (where_positive(1 - square, N(1)).sum() != 0) add_image(r, square, at, sums);
          }
        }
      }
    }
    constexpr int size = field_values(derivatives);
    chunk.deposit<components * size>([&](int i) { return sums[i / size].values[i % size]; }, lane,
                                     partial + row * components * size);
  }

 private:
  /// The first `count` of (-1/r d/dr)^n. At distance zero the kernel itself adds nothing.
  template <int count, class N>
  FARFOLD_HOST_DEVICE void radial_parts(const N& square, N (&b)[orders]) const {
    const N inverse = where_positive(square, rsqrt(square));
    const N fall = kappa == 0 ? N(1) : exp(-kappa * square * inverse);
    b[0] = fall * inverse;
    FARFOLD_IN_REGISTERS
    for (int n = 1; n < count; ++n) {
      b[n] = ((2 * n - 1) * b[n - 1] + kappa * (n == 1 ? fall : kappa * b[n - 2])) *
             (inverse * inverse);
    }
    const N x = 2 * square - 1;
    N sum[count] = {};
    for (int term = smooth.terms - 1; term >= 0; --term) {
      FARFOLD_IN_REGISTERS
      for (int n = 0; n < count; ++n) sum[n] = sum[n] * x + smooth.coefficients[n][term];
    }
    FARFOLD_IN_REGISTERS
    for (int n = 0; n < count; ++n) b[n] = where_positive(1 - square, b[n] - sum[n]);
  }

  template <class N>
  FARFOLD_HOST_DEVICE void add_image(const N (&r)[3], const N& square, int at,
                                     Jet<derivatives, N> (&sums)[components]) const {
    using J = Jet<derivatives, N>;
    N b[orders] = {};
    if (dipoles) {
      radial_parts<orders>(square, b);
    } else {
      radial_parts<orders - 1>(square, b);
    }
    const auto input = [&](int component, int value) {
      const int index = dipoles ? 4 * component + value : component;
      return chunk.load<N>(at, SourceChunk<double>::first_input + index);
    };
    FARFOLD_IN_REGISTERS
    for (int i = 0; i < components; ++i) sums[i].add(input(i, 0), J::radial(b, r));
    if constexpr (components == 1) {
      if (!dipoles) return;
      const N dipole[3] = {input(0, 1), input(0, 2), input(0, 3)};
      sums[0].add(dipole, r, J::radial(b + 1, r));
    } else {
      const J first = J::radial(b + 1, r);
      const N force[3] = {input(0, 0), input(1, 0), input(2, 0)};
      J outward = {};
      outward.add(force, r, first);
      for (int i = 0; dipoles && i < 3; ++i) {
        const N dipole[3] = {input(i, 1), input(i, 2), input(i, 3)};
        const N turn[3] = {dipole[0] - input(0, 1 + i), dipole[1] - input(1, 1 + i),
                           dipole[2] - input(2, 1 + i)};
        sums[i].add(turn, r, first);
        outward.add(-dipole[i], first);
        J stress = {};
        stress.add(dipole, r, J::radial(b + 2, r));
        outward.add_along(i, r, stress);
      }
      FARFOLD_IN_REGISTERS
      for (int i = 0; i < 3; ++i) sums[i].add_along(i, r, outward);
    }
  }
};

}  // namespace farfold::detail

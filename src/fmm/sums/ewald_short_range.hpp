#pragma once

// The short range of Ewald's sum, as a step for `for_each_row`.

#include <type_traits>

#include "farfold/p2p/pairs.hpp"
#include "fmm/sums/ewald_chunk.hpp"
#include "fmm/sums/jet.hpp"

namespace farfold::detail {

/// The images of a chunk's sources within the cutoff of each target. A row is [slice][target].
struct ShortRangeJob {
  /// With more images than this, a layer narrows them down for each pair.
  static constexpr int few_images = 4;

  /// One of `Layers`.
  struct Layer {
    Point vector;  ///< as the points have it
    /// Counts the layer's heights in a displacement, or cutoffs along an open axis.
    Point dual;
    double height, inverse_height;
    double repeats;  ///< 1 or 0
    int images;      ///< the nearest so many may lie within the cutoff
  };

  SourceChunk<double> chunk;
  int slices;
  const Point* targets;
  std::int64_t target_count;
  Selection selection;  ///< of the targets
  const double* cores;  ///< as in `DirectProblem`
  bool dipoles;
  double kappa;
  double inverse_cutoff;
  Layer layers[3];
  /// From a distance d, a line of images is as good as one whose step is d times this.
  double thinning;
  double* partial;  ///< [slice][target][value]
  /// Calls `visit(source, r, r^2, weight)` for vectors of sources. Some lanes may be beyond the
  /// cutoff. The slices take turns, so that they share the near ones among sorted sources.
  template <class N, class Visit>
  FARFOLD_HOST_DEVICE void each_image(std::int64_t row, int lane, int width,
                                      const Visit& visit) const {
    const Point target = targets[row % target_count];
    if (!selection.has(target)) return;
    const int step = width * N::lanes;
    for (int at = static_cast<int>(row / target_count) * granule + lane; at < chunk.size;
         at += step + ((at + step) % granule == lane ? (slices - 1) * granule : 0)) {
      const N apart[3] = {target[0] - chunk.load<N>(at, 0), target[1] - chunk.load<N>(at, 1),
                          target[2] - chunk.load<N>(at, 2)};
      walk<2>(at, apart, N(0), N(1), visit);
    }
  }

  /// The `core_slope` of a row's target, or 0.
  [[nodiscard]] FARFOLD_HOST_DEVICE double fading_of(std::int64_t row) const {
    const double core = cores != nullptr ? cores[row % target_count] : 0;
    return core != 0 ? core_slope<double>(core * inverse_cutoff) : 0;
  }

  /// The first `count` of (-1/r d/dr)^n. At distance zero the kernel itself adds nothing.
  template <int count, class N>
  FARFOLD_HOST_DEVICE void radial_parts(const SmoothPart& smooth, const N& square, const N& weight,
                                        double fading, N* b) const {
    N inverse = where_positive(square, rsqrt(square));
    N fall = kappa == 0 ? N(1) : exp(-kappa * square * inverse);
    if (fading != 0) {
      fall *= core_share(square, N(fading));
      inverse = where_positive(fall, inverse);
    }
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
    for (int n = 0; n < count; ++n) b[n] = where_positive(1 - square, weight * (b[n] - sum[n]));
  }

 private:
  /// `across` is the square of the distance that the layers above have fixed.
  template <int index, class N, class Visit>
  FARFOLD_HOST_DEVICE void walk(int source, const N (&apart)[3], const N& across, const N& weight,
                                const Visit& visit) const {
    const Layer& layer = layers[index];
    const N along = apart[0] * layer.dual[0] + apart[1] * layer.dual[1] + apart[2] * layer.dual[2];
    const bool narrows = index < 2 && layer.images > few_images;
    N first = along * layer.repeats - 0.5 * (layer.images - 1);
    N stride = 1;
    N end = 0;
    if (narrows) {
      const N half = quick_sqrt(max(1 - across, 0)) * layer.inverse_height;
      stride = max(quick_sqrt(across) * (thinning * layer.inverse_height), 1);
      first = (along - half) / stride + 0.5;
      end = along + half;
    }
    first = nearest_whole(first);
    for (int i = 0; i < layer.images; ++i, first += 1) {
      const N count = first * stride;
      if (narrows && !any_less(count, end)) break;
      const auto moved = [&](int axis) { return apart[axis] - count * layer.vector[axis]; };
      if constexpr (index == 0) {
        const N r[3] = {moved(0) * inverse_cutoff, moved(1) * inverse_cutoff,
                        moved(2) * inverse_cutoff};
        const N square = r[0] * r[0] + r[1] * r[1] + r[2] * r[2];
        if (any_less(square, N(1))) visit(source, r, square, weight * stride);
      } else {
        const N gap = (along - count) * layer.height;
        const N square = across + gap * gap;
        if (!any_less(square, N(1))) continue;
        const N rest[3] = {moved(0), moved(1), moved(2)};
        walk<index - 1>(source, rest, square, weight * stride, visit);
      }
    }
  }
};

/// The kernel less its smooth part. With three components it's the stokeslet, which is split as
/// I b[0] + r r^T b[1].
template <int components, int derivatives>
struct SumShortRange {
  static constexpr int orders = derivatives + (components == 1 ? 2 : 3);

  template <class N>
  FARFOLD_HOST_DEVICE static void sum(const ShortRangeJob& job, const SmoothPart& smooth,
                                      double* to, std::int64_t row, int lane, int width) {
    Jet<derivatives, N> sums[components] = {};
    const double fading = job.fading_of(row);
    job.each_image<N>(row, lane, width,
                      [&](int at, const N(&r)[3], const N& square, const N& weight) {
                        add_image(job, smooth, r, square, weight, fading, at, sums);
                      });
    constexpr int size = field_values(derivatives);
    job.chunk.deposit<components * size>([&](int i) { return sums[i / size].values[i % size]; },
                                         lane, width, to + row * components * size);
  }

 private:
  template <class N>
  FARFOLD_HOST_DEVICE static void add_image(const ShortRangeJob& job, const SmoothPart& smooth,
                                            const N (&r)[3], const N& square, const N& weight,
                                            double fading, int at,
                                            Jet<derivatives, N> (&sums)[components]) {
    using J = Jet<derivatives, N>;
    const bool dipoles = job.dipoles;
    N b[orders] = {};
    if (dipoles) {
      job.radial_parts<orders>(smooth, square, weight, fading, b);
    } else {
      job.radial_parts<orders - 1>(smooth, square, weight, fading, b);
    }
    const auto input = [&](int component, int value) {
      const int index = dipoles ? 4 * component + value : component;
      return job.chunk.load<N>(at, SourceChunk<double>::first_input + index);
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

/// Calls `visit` with the `std::type_identity` of one of those.
template <class Visit>
void with_short_range(int components, int derivatives, const Visit& visit) {
  const auto with = [&]<int count>(std::integral_constant<int, count>) {
    if (derivatives == 0) return visit(std::type_identity<SumShortRange<count, 0>>{});
    if (derivatives == 1) return visit(std::type_identity<SumShortRange<count, 1>>{});
    visit(std::type_identity<SumShortRange<count, 2>>{});
  };
  components == 1 ? with(std::integral_constant<int, 1>{}) : with(std::integral_constant<int, 3>{});
}

/// Such a sum as a step. On a GPU each of its rows has `team` rows of `for_each_row`.
template <class Sum>
struct ShortRangeStep {
  static constexpr int lanes = 1;

  ShortRangeJob job;

  int team;  ///< 32, or 1 for few sources
  SmoothPart smooth;

  FARFOLD_HOST_DEVICE void operator()(std::int64_t row, int /*lane*/, int /*width*/) const {
    run<Number<double>>(row / team, static_cast<int>(row % team), team);
  }

  template <class N>
  FARFOLD_HOST_DEVICE void run(std::int64_t row, int lane, int width) const {
    Sum::template sum<N>(job, smooth, job.partial, row, lane, width);
  }
};

}  // namespace farfold::detail

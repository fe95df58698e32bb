#pragma once

// The virial of Ewald's sum, as steps for `for_each_row`. Its entries are in a Hessian's order.

#include "fmm/sums/ewald_modes.hpp"
#include "fmm/sums/ewald_short_range.hpp"
#include "point_values.hpp"

namespace farfold::detail {

inline constexpr int virial_entries = 6;

/// Sums -q r_a d/dr_b of the short range.
struct SumShortVirial {
  template <class N>
  FARFOLD_HOST_DEVICE static void sum(const ShortRangeJob& job, const SmoothPart& smooth,
                                      double* to, std::int64_t row, int lane, int width) {
    N sums[virial_entries] = {};
    const double fading = job.fading_of(row);
    job.each_image<N>(
        row, lane, width, [&](int at, const N(&r)[3], const N& square, const N& weight) {
          N b[2];
          job.radial_parts<2>(smooth, square, weight, fading, b);
          const N slope = b[1] * job.chunk.load<N>(at, SourceChunk<double>::first_input);
          FARFOLD_IN_REGISTERS
          for (int i = 0; i < virial_entries; ++i) {
            sums[i] += slope * r[first_axis(4 + i)] * r[second_axis(4 + i)];
          }
        });
    job.chunk.deposit<virial_entries>([&](int i) { return sums[i]; }, lane, width,
                                      to + row * virial_entries);
  }
};

/// The transform of -r_a dS/dr_b is the derivative of k_b S(k) by k_a. A row is [mode][signs].
struct WeighVirial : EwaldSpectrum {
  static constexpr int lanes = 1;

  double* terms;  ///< [row][entry]

  FARFOLD_HOST_DEVICE void operator()(std::int64_t row, int /*lane*/, int /*width*/) const {
    double* const to = terms + row * virial_entries;
    const auto signs = static_cast<int>(row % 4);
    int mode[3];
    if (!locate(row / 4, mode)) {
      for (int i = 0; i < virial_entries; ++i) to[i] = 0;
      return;
    }
    const Waves waves = read(0, row / 4);
    const double cosine = waves.values[2 * signs];
    const double sine = waves.values[2 * signs + 1];
    const Point along = grid.wave(mode, signs, ~open_axes);
    const Point across = grid.wave(mode, signs, open_axes);
    const Transform kernel = weight(mode, dot(along, along), dot(across, across));
    FARFOLD_IN_REGISTERS
    for (int i = 0; i < virial_entries; ++i) {
      const int a = first_axis(4 + i);
      const int b = second_axis(4 + i);
      const double slope = 2 * (along[a] * kernel.by_decay + across[a] * kernel.by_k);
      to[i] = (cosine * cosine + sine * sine) *
              ((a == b ? kernel.value : 0) + (along[b] + across[b]) * slope);
    }
  }
};

/// Adds the two parts. A row is an entry.
struct FinishEwaldVirial {
  static constexpr int lanes = row_block_threads;

  SourceValues inputs;
  std::int64_t points, slices, waves;
  const double* short_range;  ///< [slice][point][entry]
  const double* terms;        ///< [wave][entry]
  double inverse_cutoff;
  double* nine;

  FARFOLD_STAGE void operator()(std::int64_t row, int lane, int width) const {
    double sum = 0;
    const auto add = [&](std::int64_t, double part) { sum += part; };
    const auto of_pairs = [&](std::int64_t i) {
      return inputs.charges.read(item_of(inputs.order, i % points), 0) *
             short_range[i * virial_entries + row];
    };
    read_ahead(0, slices * points, lane, width, of_pairs, add);
    read_ahead(
        0, waves, lane, width, [&](std::int64_t i) { return terms[i * virial_entries + row]; },
        add);
    sum = row_sum(sum, width) * inverse_cutoff / 2;
    const int a = first_axis(4 + static_cast<int>(row));
    const int b = second_axis(4 + static_cast<int>(row));
    if (lane == 0) nine[3 * a + b] = nine[3 * b + a] = sum;
  }
};

}  // namespace farfold::detail

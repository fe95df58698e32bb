#pragma once

// What the two parts of Ewald's sum share (fmm/sums/ewald_sum.cpp). Lengths are in units of the
// cutoff, except where they belong to the points. A CPU takes a vector of sources at a time.

#include <cstdint>

#include "farfold/p2p/elementary.hpp"
#include "fmm/sums/survey.hpp"
#include "fmm/sums/vector_steps.hpp"
#include "lattice/split.hpp"
#include "point_values.hpp"

namespace farfold::detail {

/// A slice, and so a chunk, has a whole number of these. The padding has no charge.
inline constexpr int granule = 32;

/// Some of the sources, as [granule][column][source].
template <class Real>
struct SourceChunk {
  /// In double, x, y and z come first. Then come the cosine and the sine of each, and
  /// [component][input].
  static constexpr int first_phase = sizeof(Real) == sizeof(double) ? 3 : 0;
  static constexpr int first_input = first_phase + 6;

  Real* values;
  int columns;
  int size;       ///< without the padding
  bool is_first;  ///< the steps overwrite their sums, where they would add to them

  /// A source's value in a column.
  [[nodiscard]] FARFOLD_HOST_DEVICE Real* at(unsigned source, int column) const {
    return values + (source / granule * columns * granule + source % granule) + column * granule;
  }
  /// On a GPU, `N::load` would read byte by byte.
  template <class N>
  [[nodiscard]] FARFOLD_HOST_DEVICE N load(int source, int column) const {
    if constexpr (N::lanes == 1) {
      return N::of(*at(source, column));
    } else {
      return N::load(at(source, column));
    }
  }
  template <class N>
  FARFOLD_HOST_DEVICE void store(int source, int column, const N& value) const {
    for (int i = 0; i < N::lanes; ++i) at(source, column)[i] = value[i];
  }
  [[nodiscard]] FARFOLD_HOST_DEVICE int granules() const { return (size + granule - 1) / granule; }
  [[nodiscard]] FARFOLD_HOST_DEVICE int slice_begin(int slice, int slices) const {
    return granules() * slice / slices * granule;
  }

  /// Adds up each `part(i)` over a row's lanes, and stores it.
  template <int count, class Part>
  FARFOLD_HOST_DEVICE void deposit(const Part& part, [[maybe_unused]] int lane,
                                   [[maybe_unused]] int width, double* to) const {
    const auto store = [&](int i, double sum) { to[i] = is_first ? sum : to[i] + sum; };
#ifdef __CUDA_ARCH__
    if (width != 1) return sum_across_warp<count>(part, lane, store);
#endif
    FARFOLD_IN_REGISTERS
    for (int i = 0; i < count; ++i) store(i, part(i).sum());
  }
};

}  // namespace farfold::detail

#pragma once

// Sums of scalar charges and 1 / r at a few targets, with the pairs in float.

#include "fmm/sums/all_pairs.hpp"
#include "fmm/sums/layers.hpp"
#include "lattice/split.hpp"

namespace farfold::detail {

/// The short range of Ewald's split, for a cutoff within half of each of the cell's heights.
struct RoughShortRange {
  static constexpr int terms = 12;  ///< the most that `smooth` has

  const Layers& layers;
  /// [layer]: the period in the layer's vectors. Along an open axis it's over twice the spread.
  Point multiples;
  double cutoff;
  SmoothPart smooth;
};

/// Overwrites `fields`, which are as in `DirectJob`. A short range is in units of its cutoff, and
/// has its points in double. Otherwise points in double need a `reach`. What this takes of the
/// workspace is in use until `stream` is done.
void sum_roughly(Workspace& workspace, const DirectProblem& problem,
                 const RoughShortRange* short_range, Stream stream, double* fields);

}  // namespace farfold::detail

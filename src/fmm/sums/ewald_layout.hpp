#pragma once

// Chooses the cutoff and the modes of Ewald's sum, by a model of its cost.

#include <cstdint>

#include "fmm/sums/ewald_modes.hpp"
#include "fmm/sums/survey.hpp"

namespace farfold::detail {

/// Costs are in pairs of 1 / r.
struct EwaldTuning {
  int most_chunk, least_slice, busy_rows;
  double most_work;  ///< between two chances to interrupt
  /// Sources that go together, so that one within the cutoff costs as much as all.
  double together;
  double source;                          ///< its phases
  double pair, image, hit, term;          ///< of the short range
  double hit_alone;                       ///< if all else waits for it
  double source_tile, target_tile, mode;  ///< for one input or value
};

const EwaldTuning& ewald_tuning(const Device& device);

/// On a GPU, up to so many sources are better summed by one thread than by a warp.
inline constexpr int few_sources = 8;

/// Ewald's sum over one set of pairs.
struct EwaldLayout {
  PairSet pairs;
  double cutoff;
  bool in_float;
  int orders;              ///< of the short range's derivatives, with its value
  EwaldSpectrum spectrum;  ///< without its arrays
  /// [layer]: the modes' period in the layer's vectors, and the images that may be within the
  /// cutoff.
  Point multiples, images;
  double thinning;  ///< as in `ShortRangeJob`
  double cost_a_source, cost_a_value;
  double cost;  ///< as `Summation::cost`; infinite if the modes would take too much memory
};

/// The cheapest whose error a pair is about `accuracy` times any term of 1 / r. The kernel is
/// exp(-kappa r) / r, or with three components the stokeslet.
EwaldLayout lay_out_ewald(const EwaldTuning& tuning, int components, double kappa,
                          const DirectProblem& problem, const Layers& layers, const PairSet& pairs,
                          double accuracy);

}  // namespace farfold::detail

#pragma once

// What plane waves need of one level, whatever the points.

#include <complex>

#include "core/buffer.hpp"
#include "fmm/waves/pattern_steps.hpp"
#include "fmm/waves/series.hpp"

namespace farfold::detail {

/// The factor that translates from a source cell to the target cell that lies `d` cells on.
PatternTerm translation_term(std::int32_t source, Offset d);
/// The one that takes a child's pattern to its parent's centre, or the parent's to the child's.
PatternTerm upward_term(std::int32_t child, int octant);
PatternTerm downward_term(std::int32_t parent, int octant);
/// The one that leaves a pattern as it is.
PatternTerm plain_term(std::int32_t pattern);

class WaveTables {
 public:
  /// `finer_nodes` are those of the level below, or 0. Waits.
  WaveTables(const Device& device, std::complex<double> k, const WaveLevel& level, int finer_nodes,
             Stream stream);

  /// Whether they are the same for these.
  [[nodiscard]] bool serve(const WaveLevel& level, int finer_nodes) const {
    return level.width == level_.width && level.nodes == level_.nodes &&
           level.degree == level_.degree && finer_nodes == finer_nodes_;
  }

  Directions directions{};
  /// Those of `PatternTerm`.
  Patterns factors{};
  /// From the finer level's classes to this one's: `theta` * classes * `phi`, over 8.
  struct Resampling {
    PlaneMatrices theta, phi;
  };
  /// Going down takes the transposes.
  Resampling upward{}, downward{};

 private:
  WaveLevel level_;
  int finer_nodes_;
  Buffer<double> grid_, factors_, matrices_;
};

}  // namespace farfold::detail

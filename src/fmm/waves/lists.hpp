#pragma once

// Which patterns and points meet on the levels of plane waves. A level's patterns are in the order
// of its cells.

#include <cstdint>
#include <span>
#include <vector>

#include "fmm/geometry/geometry.hpp"
#include "fmm/waves/pattern_steps.hpp"
#include "fmm/waves/point_steps.hpp"
#include "fmm/waves/series.hpp"

namespace farfold::detail {

/// The terms of some patterns, as `CombinePatterns` takes them.
struct PatternSums {
  std::vector<std::int64_t> starts;  ///< `offsets`, on the host
  Buffer<std::int64_t> offsets;
  Buffer<PatternTerm> terms;

  [[nodiscard]] std::int64_t count() const { return std::ssize(starts) - 1; }
  [[nodiscard]] std::int64_t size() const { return starts.back(); }
};

/// One level of one tree.
struct WaveCells {
  /// The points of its leaves, and on the finest level all.
  Buffer<WavePiece> pieces;
  /// Each has a term for each piece, child or parent, in their order. The last two are empty on the
  /// finest level, and `of_parents` has a sum for each child.
  PatternSums of_pieces, of_children, of_parents;
  /// What its cells receive from the other tree.
  PatternSums translations;

  [[nodiscard]] std::int64_t count() const { return of_pieces.count(); }
};

struct WaveLists {
  /// [level, from the coarsest]. Where the sources are their own targets, `targets` is empty.
  std::vector<WaveCells> sources, targets;

  /// For consecutive levels. Waits.
  static WaveLists make(const Device& device, const Geometry& geometry,
                        std::span<const WaveLevel> levels, Stream stream);

  [[nodiscard]] const std::vector<WaveCells>& from(Direction direction) const {
    return direction == Direction::forward || targets.empty() ? sources : targets;
  }
  [[nodiscard]] const std::vector<WaveCells>& to(Direction direction) const {
    return direction == Direction::transposed || targets.empty() ? sources : targets;
  }
};

}  // namespace farfold::detail

#pragma once

// Where the points of a periodic sum lie, as far as its method and its cost depend on that.

#include <array>
#include <cstdint>
#include <vector>

#include "fmm/sums/all_pairs.hpp"
#include "fmm/sums/layers.hpp"
#include "tree/root_cube.hpp"

namespace farfold::detail {

/// All points, or those on one side of a box along the open axes.
struct Selection {
  enum class Side { both, inside, outside };

  Side side = Side::both;
  Point normals[2] = {};  ///< 0 where the layer repeats
  double low[2] = {}, high[2] = {};

  [[nodiscard]] FARFOLD_HOST_DEVICE bool has(const Point& x) const {
    if (side == Side::both) return true;
    bool inside = true;
    for (int i = 0; i < 2; ++i) {
      const double along = dot(x, normals[i]);
      inside = inside && low[i] <= along && along <= high[i];
    }
    return inside == (side == Side::inside);
  }
};

/// The pairs of some sources with some targets.
struct PairSet {
  static constexpr int octaves = 24;

  Selection sources, targets;
  double source_count = 0, target_count = 0;  ///< estimates
  Point spread{};                             ///< [layer]: as in `Reach`, if the layer is open
  /// Another set has written its targets' fields.
  bool adds = false;
  /// The cell is long, and consecutive sources are close to each other.
  bool is_sorted = false;
  /// [0 for lines, 1 for planes][octave]: the share of sampled pairs whose target is within
  /// 2^octave of the shortest period from such a layer of the source's images.
  std::array<std::array<float, octaves>, 2> sampled{};
};

class Survey {
 public:
  /// Reads no array. A `reach` that is left out is taken for one period.
  Survey(const Lattice& lattice, const DirectProblem& problem);

  /// Bounds the points, and samples them if they extend over many periods. Waits.
  /// @throws Error `unsupported` past `most_elongation`.
  void measure(Workspace& workspace, const DirectProblem& problem);

  [[nodiscard]] const Layers& layers() const noexcept { return layers_; }
  /// Whether the points, or the cell, extend over many of the shortest period.
  [[nodiscard]] bool is_long() const;
  /// If they are even: the sources in a cube of the shortest period.
  [[nodiscard]] double sources_a_cube() const;
  /// How far targets may be from their nearest sources, across the open and the long axes.
  [[nodiscard]] double height() const;
  /// [layer]: the sources' fractions. Unless they were measured, the first source's are 0.
  [[nodiscard]] const Box& source_box() const noexcept { return sources_; }
  [[nodiscard]] bool is_measured() const noexcept { return is_measured_; }

  [[nodiscard]] PairSet all_pairs() const { return pairs({}, sources_, {}, targets_); }
  /// Each pair is in one of these. A few points far along the open axes get sets of their own.
  [[nodiscard]] std::vector<PairSet> pair_sets() const;

 private:
  [[nodiscard]] double extent(int layer) const;  ///< in shortest periods
  /// The boxes are around what is selected.
  [[nodiscard]] PairSet pairs(const Selection& sources, const Box& from, const Selection& targets,
                              const Box& to) const;
  /// A target's distances from the nearest line of a source's images, along layers 1 and 2.
  [[nodiscard]] std::array<double, 2> gaps(const Point& target, const Point& source) const;

  Layers layers_;
  double source_count_, target_count_;
  bool is_sorted_;
  bool is_measured_ = false;
  Box sources_{}, targets_{};
  Reach reach_{};  ///< [layer]
  std::vector<Point> some_sources_, some_targets_;
};

}  // namespace farfold::detail

#pragma once

// What simulations add to a random scene: cells, exclusions and softening.

#include <array>

#include "fmm/exact_sums.hpp"
#include "load/draw.hpp"

namespace farfold::test {

struct DrawnCell {
  /// Nearly as short as they can be, and about `extent` or longer. The points also follow those
  /// that do not repeat.
  std::array<Point, 3> sides{};
  std::array<bool, 3> repeats{};
  double extent = 1;
  /// The same lattice, often in another basis.
  Period period;

  /// Takes the cube of width `extent` to the cell.
  [[nodiscard]] Points filled(Points points) const;
};

/// A side may be up to `most_elongation` times as long as the others.
DrawnCell draw_cell(Draw& draw, double extent, const std::array<bool, 3>& repeats,
                    double most_elongation);

/// After a step of a barostat.
DrawnCell strained(Draw& draw, DrawnCell cell);

/// Each point in an image of its own.
Points scattered(Draw& draw, const DrawnCell& cell, Points points);

struct DrawnExclusions {
  /// In either order, and some twice.
  std::vector<std::array<std::int64_t, 2>> pairs;
  /// One for all, or one a pair.
  Values scales;
};

/// Adds them to `rules` too. Each has one image that is clearly the nearest.
DrawnExclusions draw_exclusions(Draw& draw, const Points& points, const DrawnCell& cell,
                                PairRules& rules);

/// Exact in float.
Values draw_radii(Draw& draw, std::size_t points, const DrawnCell& cell);

}  // namespace farfold::test

#pragma once

// Random points and charges for the FMM, from the harmless to the hostile.

#include <optional>

#include "fmm/harness.hpp"
#include "load/draw.hpp"

namespace farfold::test {

/// Where a scene lies, and what it may hold.
struct Stage {
  DrawnKernel kernel;
  double extent;
  Point corner;
  Point period;
  int points;
  /// The first cloud spans the whole extent.
  bool widest;
  bool separate_targets;
};

struct Scene {
  Points sources;
  std::optional<Points> targets;
  /// [source]: charges that are made to cancel. Empty for plain clouds.
  Values pattern;
};

Scene draw_scene(Draw& draw, const Stage& stage);

/// One right-hand side of `inputs` values a point, each exact in float: the `pattern` if there is
/// one, or now and then another kind, in units of its own.
Values draw_inputs(Draw& draw, std::size_t points, int inputs, const Values& pattern);

}  // namespace farfold::test

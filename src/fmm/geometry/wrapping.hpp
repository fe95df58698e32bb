#pragma once

// Brings points into a periodic cell. Those that are whole periods apart, to rounding, become
// equal, so that every later step finds them at distance zero.

#include <functional>

#include "lattice/lattice.hpp"
#include "tree/root_cube.hpp"
#include "tree/workspace.hpp"

namespace farfold::detail {

/// Finite points on the workspace's device, as the caller gave them, and the box around them.
struct GivenPoints {
  PointArray points;
  Box box;
};

/// How far two copies may be from whole periods apart, relative to the sum of their coordinates.
double copy_rounding(const Lattice& lattice, Digits digits);

/// Its results are copies in the workspace, in double. It may wait if points span a period.
struct Wrapping {
  Lattice lattice;
  Point seam;  ///< where the box ends: the distance from 0 along each of the lattice's vectors

  /// Also copies the points, as they are, to `kept`.
  [[nodiscard]] PointArray sources(Workspace& workspace, const GivenPoints& given,
                                   PointArray kept = {}) const;

  /// `wrapped` returns what `sources` made of `from`, and is called only if that is needed.
  [[nodiscard]] PointArray targets(Workspace& workspace, const GivenPoints& given,
                                   const GivenPoints& from,
                                   const std::function<PointArray()>& wrapped) const;
};

}  // namespace farfold::detail

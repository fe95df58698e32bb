#pragma once

#include <cmath>
#include <memory>
#include <optional>
#include <string_view>

#include "fmm/geometry/periodic_box.hpp"
#include "fmm/geometry/point_tree.hpp"
#include "fmm/geometry/unit_cell.hpp"

namespace farfold::detail {

class Corrections;

enum class Direction { forward, transposed };

/// The sources of a periodic box before they were wrapped, which later targets are compared with.
struct GivenSources : GivenPoints {
  Buffer<std::byte> storage;
};

/// The trees of one set of points. They are complete, and never change.
struct Geometry {
  TreeRules rules{};
  Box source_box{};
  std::shared_ptr<const PointTree> sources;
  /// The same object where the sources are their own targets.
  std::shared_ptr<const PointTree> targets;
  std::shared_ptr<const GivenSources> given_sources = nullptr;  ///< null in open space
  /// Of the cells, if they tile a box.
  Point stretch = unstretched;
  /// Of a box that is not tiled. The trees then hold its points alone, in a root that has room for
  /// their images.
  std::optional<UnitCell> cell = std::nullopt;
  double near_radius = 0;
  /// As `Summation::range`.
  double range = 0;
  /// The solver found exact sums quicker than the images of its `cell`.
  bool sums_directly = false;
  /// Null without exclusions or softening. The solver adds them (fmm/pairs).
  std::shared_ptr<const Corrections> corrections = nullptr;

  [[nodiscard]] bool has_far_pairs() const;
  /// Images within this distance of the `cell` are copies of the points.
  [[nodiscard]] double least_gap() const;
  /// Of `DirectJob::target_cores`, so that the images within them are near copies.
  [[nodiscard]] double most_core() const;
  /// The near pairs of a `cell` are within this distance.
  [[nodiscard]] double close_radius() const;
  /// Whether a float holds the third powers of the distances, from the root's to the finest cells'.
  [[nodiscard]] bool suits_float() const;

  /// The tree that holds a product's inputs, and the one that holds its outputs.
  [[nodiscard]] const PointTree& from(Direction direction) const {
    return direction == Direction::forward ? *sources : *targets;
  }
  [[nodiscard]] const PointTree& to(Direction direction) const {
    return direction == Direction::forward ? *targets : *sources;
  }
};

/// What the queries of an `Fmm` ask about. It borrows from the solver.
struct PointProblem {
  const Device& device;
  const Device& arrays_device;  ///< where the caller's arrays are
  const Geometry& geometry;
  bool exclude_self;
};

/// Brings points to the workspace's device, refuses any that is not finite, and returns their box.
Box admit(Workspace& workspace, PointArray& points, std::string_view name);

/// The box around both.
Box join(Box a, const Box& b);

/// Builds geometries on one device, which must be current. Points may be anywhere.
struct GeometryBuilder {
  Device device;
  bool is_float;
  bool homogeneous;
  std::int64_t leaf_size;
  /// Whether a homogeneous kernel's root may be wider than needed, for better filled leaves.
  bool balances;
  /// Up to this many sources stay in the root, and are summed directly.
  std::int64_t tiny_sources;
  double near_radius;
  PeriodicBox periodic;
  double range = 0;  ///< as in `Geometry`
  /// No cell is narrower, but for what a periodic box needs.
  double least_width = 0;
  /// Wider cells are above `TreeRules::eager_level`.
  double eager_width = INFINITY;
  /// Where the box has any.
  bool takes_tiles = true;

  /// `previous_width` is the root's width until now, or 0.
  [[nodiscard]] Geometry build(PointArray sources, std::optional<PointArray> targets,
                               double previous_width, Stream stream) const;
  [[nodiscard]] Geometry retarget(const Geometry& geometry, PointArray targets,
                                  Stream stream) const;
  /// The near lists of the transposed product, for separate targets.
  [[nodiscard]] NearLists reverse(const Geometry& geometry, Stream stream) const;
};

}  // namespace farfold::detail

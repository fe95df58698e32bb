#pragma once

#include <memory>
#include <optional>

#include "fmm/point_tree.hpp"

namespace farfold::detail {

/// The trees of one set of points. They are complete, and never change.
struct Geometry {
  TreeRules rules{};
  Box source_box{};
  std::shared_ptr<const PointTree> sources;
  /// The same object where the sources are their own targets.
  std::shared_ptr<const PointTree> targets;
};

/// Builds geometries on one device, which must be current. Points may be anywhere.
struct GeometryBuilder {
  Device device;
  bool is_float;
  bool homogeneous;
  std::int64_t leaf_size;
  /// Up to this many sources stay in the root, and are summed directly.
  std::int64_t tiny_sources;
  double near_radius;

  /// `previous_width` is the root's width until now, or 0.
  [[nodiscard]] Geometry build(PointArray sources, std::optional<PointArray> targets,
                               double previous_width, Stream stream) const;
  [[nodiscard]] Geometry retarget(const Geometry& geometry, PointArray targets,
                                  Stream stream) const;
};

}  // namespace farfold::detail

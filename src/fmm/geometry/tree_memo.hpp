#pragma once

#include <list>
#include <optional>
#include <string>

#include "fmm/geometry/geometry.hpp"

namespace farfold::detail {

/// The latest geometries of one device, each with a copy of its points. It is for one thread at a
/// time, and the device must be done with a geometry before the next call.
class TreeMemo {
 public:
  /// What `builder.build` gives with no previous width. Waits.
  Geometry build(const GeometryBuilder& builder, PointArray sources,
                 std::optional<PointArray> targets, Stream stream);
  void clear() noexcept { items_.clear(); }

 private:
  struct Item {
    std::string key;
    Buffer<std::byte> points[2];  ///< the sources, and any targets
    Geometry geometry;
  };

  std::list<Item> items_;  ///< the most recently used first
};

}  // namespace farfold::detail

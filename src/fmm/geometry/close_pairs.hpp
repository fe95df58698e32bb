#pragma once

#include <cstdint>
#include <vector>

#include "fmm/geometry/geometry.hpp"

namespace farfold::detail {

/// The near pairs of a box that is not tiled: those whose nearest image is within `near_radius`. A
/// cell of its tree may hold several images of a source, so the lists would not serve.
struct ClosePairs {
  /// For the receivers of a product. Waits.
  ClosePairs(const Geometry& geometry, Direction direction, bool exclude_self, Stream stream);

  // On the host, and in the caller's order.
  std::vector<Point> receivers;
  std::vector<std::int64_t> offsets;  ///< [receiver], and the end
  std::vector<std::int32_t> senders;  ///< [pair]
  std::vector<Point> images;          ///< [pair]: of its sender
};

}  // namespace farfold::detail

#pragma once

#include <array>
#include <memory>

#include "core/memo.hpp"
#include "fmm/far/accuracy.hpp"
#include "fmm/images/far_images.hpp"
#include "fmm/images/images.hpp"

namespace farfold::detail {

/// All images of one geometry, at one accuracy.
struct AllImages {
  /// Of the sources, and of the targets. Both are null if either has no points, or in a box that
  /// is tiled.
  std::array<std::shared_ptr<const Images>, 2> near;
  std::shared_ptr<const FarImages> far;  ///< null if they are negligible
  int order = 0;

  [[nodiscard]] std::array<const ImageTree*, 2> trees() const {
    if (!near[0]) return {};
    return {&near[0]->tree, &near[1]->tree};
  }
};

/// About how many copies and proxies the points of a geometry take, if they fill its cell.
double count_images(const Geometry& geometry, Accuracy accuracy);

/// Builds them, and keeps what later points or cells may share.
class ImageBuilder {
 public:
  /// `summation` is the kernel's. Waits.
  AllImages build(const Device& device, const Geometry& geometry, Accuracy accuracy,
                  const Summation& summation, Stream stream);

 private:
  void build_near(Workspace& workspace, const Geometry& geometry, const Shells::Demands& demands,
                  const PointTree& own, const PointTree& other, bool in_float, Images& images);

  Memo<std::shared_ptr<const ProxyMap>> proxies_{4};
  std::shared_ptr<const FarImages> far_;
};

}  // namespace farfold::detail

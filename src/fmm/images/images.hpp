#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "fmm/geometry/point_tree.hpp"
#include "fmm/images/proxies.hpp"

namespace farfold::detail {

/// What stands for the near images of one tree's points: those that follow the unit cell in lexical
/// order. The copies are numbered first, and then the nodes of the proxies' boxes. Points go by
/// their place in their tree.
struct Images {
  std::shared_ptr<const ProxyMap> proxies;
  /// From space to the coordinates of a bin, which are from -1 to 1.
  PointMap to_bins;

  /// The points in those coordinates, bin after bin.
  PointArray binned;
  Buffer<std::byte> binned_storage;
  Buffer<std::int32_t> order;  ///< [binned point]: the point
  /// Some binned points each. Their cell is their own number, and their bin's.
  Buffer<Leaf> pieces, pieces_of_bins;
  Buffer<std::int32_t> piece_of;     ///< [binned point]
  Buffer<std::int32_t> first_piece;  ///< [bin], and the end

  Buffer<std::int32_t> first_copy;  ///< [point], and the end
  Buffer<std::int32_t> originals;   ///< [copy]: the point

  ImageTree tree;

  [[nodiscard]] LeafPoints leaf_points(const Buffer<Leaf>& leaves) const {
    return {binned, leaves.data(), static_cast<std::int32_t>(leaves.size()), piece_of.data(),
            order.data()};
  }
};

/// The bins of a unit cell, and the margin that holds copies.
struct BinGrid {
  UnitCell cell;
  BinCounts bins, margin;
};

// These work on the workspace's device, which is current, in the order of its stream.
#define FARFOLD_PORTABLE_IMAGES                                                                    \
  /* Sorts the points by their bins, which are in the high 32 bits of 63 of each key. */           \
  void sort_into_bins(Workspace& workspace, const BinGrid& grid, PointArray points,                \
                      std::uint64_t* keys, std::int32_t* order);                                   \
  /* Waits. */                                                                                     \
  std::vector<std::uint32_t> occupied_bins(Workspace& workspace, const std::uint64_t* keys,        \
                                           std::int64_t count);                                    \
  /* Fills the arrays of `images` that has its proxies and its order, but for the tree. Returns    \
     the copies and proxies, in the workspace. `nodes` are Chebyshev's. Waits. */                  \
  PointArray place_images(Workspace& workspace, const BinGrid& grid, PointArray points,            \
                          const std::uint64_t* keys, const Lagrange<double>& nodes, bool in_float, \
                          Images& images);

namespace on_cpu {
FARFOLD_PORTABLE_IMAGES
}  // namespace on_cpu

namespace on_cuda {
FARFOLD_PORTABLE_IMAGES
}  // namespace on_cuda

#undef FARFOLD_PORTABLE_IMAGES

}  // namespace farfold::detail

#pragma once

// The pairs of a tiled box that cross its faces (docs/fmm-method.md). A pair that crosses two or
// three is listed for each.

#include <cstdint>
#include <memory>

#include "fmm/geometry/point_tree.hpp"

namespace farfold::detail {

/// A face is twice its axis, plus 1 for the upper one, whose side is 1 and not -1.
FARFOLD_HOST_DEVICE constexpr int side_of(int face) { return 2 * (face % 2) - 1; }

/// A family of the tree, as the target of the pairs across one face.
struct FaceFamily {
  std::int32_t family;
  int axis;
};

/// Of a tree whose points are their own targets.
struct Faces {
  /// From the tree's cells to those of the `families`, whose index is their box.
  std::shared_ptr<Lists> lists;
  Buffer<FaceFamily> families;

  /// The near pairs, as in `DirectJob`.
  Buffer<TargetGroup> groups;
  Buffer<SourceRun> runs;
  Buffer<std::uint8_t> group_faces;
  double near_share = 1;  ///< a half if each is listed in both directions
  std::int64_t outputs = 0;
};

// Takes the pairs whose targets are at the faces of one `side`, and with `near_both` the near pairs
// of the other too. Waits for their number, but not for the lists.
namespace on_cpu {
void find_faces(Workspace& workspace, const PointTree& tree, const TreeRules& rules, int side,
                bool near_both, Faces& faces);
}  // namespace on_cpu

namespace on_cuda {
void find_faces(Workspace& workspace, const PointTree& tree, const TreeRules& rules, int side,
                bool near_both, Faces& faces);
}  // namespace on_cuda

}  // namespace farfold::detail

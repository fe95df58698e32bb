// An adaptive tree as the nodes of an `Octree`.

#include "core/nvtx_range.hpp"
#include "tree/build_octree.hpp"
#include "tree/portable/builder.hpp"

namespace farfold::detail::FARFOLD_BACKEND {

void build_octree(Workspace& workspace, PointArray points, std::int64_t leaf_size, Tree& tree) {
  constexpr const char* what = "the octree's nodes";
  tree.point_order = Buffer<std::int32_t>(workspace.device(), points.size, "the points' order");
  const TreeRules rules{tree.root, leaf_size};
  const Splits splits =
      choose_splits(workspace, points, rules, nullptr, tree.point_order.data(), nullptr);
  const std::int64_t families = splits.level_begin.back();
  auto* const parents = workspace.take<Parent>(families, what);
  auto* const branches = workspace.take<Branch>(families, what);
  write_families(workspace, splits, parents, branches);

  const NvtxRange range("tree: cells");
  auto* const ends = workspace.take<std::int32_t>(families, what);  // of each family's nodes
  const std::int64_t count = tally<1>(workspace, families, [=] FARFOLD_WORKER(std::int64_t family) {
    ends[family] = count_ones(parents[family].children);
    return Vote{0, ends[family]};
  })[0];
  require_few_cells(count, rules);
  running_sum(workspace, ends, families);
  tree.nodes = Buffer<OctreeNode>(workspace.device(), count, what);
  OctreeNode* const nodes = tree.nodes.data();
  for_each(workspace, 8 * families, [=] FARFOLD_WORKER(std::int64_t box) {
    const auto octant = static_cast<int>(box % 8);
    const std::uint32_t onward = parents[box / 8].children >> octant;
    if ((onward & 1) == 0) return;
    const std::int32_t* const bounds = branches[box / 8].bounds + octant;
    const std::int32_t child = branches[box / 8].children[octant];
    nodes[ends[box / 8] - count_ones(onward)] = {
        parents[box / 8].child(octant), bounds[0], bounds[1] - bounds[0],
        child < 0 ? 0 : ends[child - 1], child < 0 ? 0 : ends[child] - ends[child - 1]};
  });
  workspace.wait();
}

}  // namespace farfold::detail::FARFOLD_BACKEND

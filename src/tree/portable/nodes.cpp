// From points to the nodes of an adaptive octree, all levels at once.
//
// Along the curve, the nodes that begin at one point form a chain from parent to first child, and
// the keys near that point tell how long it is. The chains, end to end, are the tree in preorder;
// a stable sort by level gives the final order. So launches and waits do not grow with the depth.

#include <algorithm>

#include "core/fail.hpp"
#include "farfold/interactions.hpp"
#include "tree/build_octree.hpp"
#include "tree/portable/curve.hpp"

namespace farfold::detail::FARFOLD_BACKEND {
namespace {

/// The level of the first cell that begins at `place`; past `max_level` if none does.
FARFOLD_WORKER int first_level(const Curve& curve, std::int64_t place) {
  return place == 0 ? 0 : curve.common_level(place - 1, place) + 1;
}

/// How many nodes begin at `place`, from `level` down.
FARFOLD_WORKER int chain_length(const Curve& curve, std::int64_t place, int level,
                                std::int64_t leaf_size) {
  if (level > max_level) return 0;
  if (level > 0 && !curve.holds_more_than(leaf_size, place, level - 1)) return 0;
  // A node is split if it holds this point: one too many for a leaf, and apart from the first.
  std::int64_t excess = place + leaf_size;
  if (excess < curve.size && curve.common_level(place, excess) == max_level) {
    excess = curve.cell_end(place, max_level);
  }
  const int last_split = excess < curve.size ? curve.common_level(place, excess) : -1;
  return last_split < level ? 1 : last_split - level + 2;
}

struct Chains {
  std::int64_t nodes;
  /// Whether some node has to be split by a word of the keys that the curve lacks.
  bool need_more_words;
};

Chains measure_chains(Workspace& workspace, Curve curve, PointKey key, const std::int32_t* order,
                      std::int64_t leaf_size, std::int32_t* lengths) {
  const Counts<2> sums = tally<2>(workspace, curve.size, [=] FARFOLD_WORKER(std::int64_t place) {
    const int level = first_level(curve, place);
    const int length = chain_length(curve, place, level, leaf_size);
    lengths[place] = length;
    const bool unresolved = level > max_level && curve.words < key_words &&
                            curve.holds_more_than(leaf_size, place, max_level) &&
                            key.differ(order[place - 1], order[place]);
    return unresolved ? Vote{1, 1} : Vote{0, length};
  });
  return {sums[0], sums[1] > 0};
}

/// The nodes by rank, their place in the final order, and by step, their place in preorder.
struct Skeleton {
  std::int64_t size;
  std::uint64_t* levels;       ///< [rank]
  std::int32_t* steps;         ///< [rank]
  std::int32_t* ranks;         ///< [step]
  std::int32_t* first_points;  ///< [step]
};

Skeleton order_nodes(Workspace& workspace, Curve curve, std::int32_t* lengths, std::int64_t count) {
  constexpr const char* what = "ordering the octree's nodes";
  const Skeleton nodes{
      count, workspace.take<std::uint64_t>(count, what), workspace.take<std::int32_t>(count, what),
      workspace.take<std::int32_t>(count, what), workspace.take<std::int32_t>(count, what)};
  running_sum(workspace, lengths, curve.size);
  const std::int32_t* ends = lengths;
  for_each(workspace, curve.size, [=] FARFOLD_WORKER(std::int64_t place) {
    const std::int32_t begin = place == 0 ? 0 : ends[place - 1];
    for (std::int32_t step = begin; step < ends[place]; ++step) {
      nodes.levels[step] = first_level(curve, place) + (step - begin);
      nodes.steps[step] = step;
      nodes.first_points[step] = static_cast<std::int32_t>(place);
    }
  });
  sort_by_key(workspace, nodes.levels, nodes.steps, count);
  for_each(workspace, count, [=] FARFOLD_WORKER(std::int64_t rank) {
    nodes.ranks[nodes.steps[rank]] = static_cast<std::int32_t>(rank);
  });
  return nodes;
}

/// The nodes from `first` on that share its level and begin before the point `end`.
FARFOLD_WORKER std::int32_t count_siblings(const Skeleton& nodes, std::int32_t first,
                                           std::int64_t end) {
  std::int32_t rank = first + 1;
  while (rank < nodes.size && nodes.levels[rank] == nodes.levels[first] &&
         nodes.first_points[nodes.steps[rank]] < end) {
    ++rank;
  }
  return rank - first;
}

void write_nodes(Workspace& workspace, Curve curve, PointKey key, const std::int32_t* order,
                 Skeleton skeleton, OctreeNode* nodes) {
  for_each(workspace, skeleton.size, [=] FARFOLD_WORKER(std::int64_t rank) {
    const auto level = static_cast<int>(skeleton.levels[rank]);
    const std::int32_t step = skeleton.steps[rank];
    const std::int32_t first = skeleton.first_points[step];
    const std::int64_t end = curve.cell_end(first, level);
    OctreeNode node{key.root.locate(key.points[order[first]], level), first,
                    static_cast<std::int32_t>(end - first), 0, 0};
    if (step + 1 < skeleton.size && skeleton.first_points[step + 1] == first) {
      node.first_child = skeleton.ranks[step + 1];
      node.child_count = count_siblings(skeleton, node.first_child, end);
    }
    nodes[rank] = node;
  });
}

/// Builds the tree from the leading `words` of the keys, or returns false if it needs more.
bool try_to_build(Workspace& workspace, PointKey key, std::int64_t leaf_size, int words,
                  Tree& tree) {
  const Workspace::Frame frame(workspace);
  std::int32_t* order = tree.point_order.data();
  const Curve curve = sort_points(workspace, key, words, order);
  auto* lengths = workspace.take<std::int32_t>(curve.size, "counting the octree's nodes");
  const Chains chains = measure_chains(workspace, curve, key, order, leaf_size, lengths);
  if (chains.need_more_words) return false;
  if (chains.nodes > max_cells) {
    fail(ErrorCode::invalid_argument, "leaf_size ", leaf_size, " gives ", chains.nodes,
         " cells, and the limit is ", max_cells);
  }
  tree.nodes = Buffer<OctreeNode>(workspace.device(), chains.nodes, "the octree's nodes");
  const Skeleton skeleton = order_nodes(workspace, curve, lengths, chains.nodes);
  write_nodes(workspace, curve, key, order, skeleton, tree.nodes.data());
  workspace.wait();
  return true;
}

}  // namespace

void build_octree(Workspace& workspace, PointArray points, std::int64_t leaf_size, Tree& tree) {
  tree.point_order = Buffer<std::int32_t>(workspace.device(), points.size, "the points' order");
  const PointKey key{points, tree.root};
  leaf_size = std::min(leaf_size, points.size);
  // Most trees end within the 21 levels of one word.
  if (!try_to_build(workspace, key, leaf_size, 1, tree)) {
    try_to_build(workspace, key, leaf_size, key_words, tree);
  }
}

}  // namespace farfold::detail::FARFOLD_BACKEND

#include "distributed/fmm/multipoles.hpp"

#include <algorithm>
#include <array>

#include "core/fail.hpp"

namespace farfold::detail {
namespace {

constexpr const char* what = "the proxies";
/// M2M costs little above cells of so many points, and they still share out a GPU.
constexpr std::int32_t leaf_size = 1024;

}  // namespace

struct ProxyMultipoles::Walk {
  struct Family {
    std::int32_t parent;
    std::array<std::int32_t, 8> children;
  };

  const OwnTree& tree;
  const std::vector<bool>& wanted;
  std::vector<std::int32_t>& cells;
  std::vector<bool> holds_wanted = std::vector<bool>(wanted.size());  ///< below it
  std::int32_t count = 0;
  std::vector<Leaf> leaves = {};
  std::vector<std::vector<Family>> families = {};  ///< [level]

  void run() {
    for (auto index = std::ssize(tree.nodes) - 1; index >= 0; --index) {
      const OwnTree::Node& node = tree.nodes[index];
      for (int child = node.first_child; child < node.first_child + node.children; ++child) {
        if (wanted[child] || holds_wanted[child]) holds_wanted[index] = true;
      }
    }
    if (!tree.nodes.empty()) visit(0, false);
  }

  /// It's `needed` if a node above it is wanted.
  void visit(std::int32_t index, bool needed) {
    const OwnTree::Node& node = tree.nodes[index];
    needed = needed || wanted[index];
    if (needed) cells[index] = count++;
    if (!holds_wanted[index] && (!needed || node.children == 0 || node.count() <= leaf_size)) {
      if (needed) leaves.push_back(leaf(node, cells[index]));
      return;
    }
    Family family{cells[index], {-1, -1, -1, -1, -1, -1, -1, -1}};
    for (int child = node.first_child; child < node.first_child + node.children; ++child) {
      visit(child, needed);
      family.children[tree.nodes[child].octant] = cells[child];
    }
    if (!needed) return;
    families.resize(std::max<std::size_t>(families.size(), node.level + 1));
    families[node.level].push_back(family);
  }

  [[nodiscard]] Leaf leaf(const OwnTree::Node& node, std::int32_t cell) const {
    Leaf made{cell, node.begin, node.count(), {}, {}};
    for (int axis = 0; axis < 3; ++axis) {
      made.inverse_half_width[axis] = 2 / node.width;
      made.place[axis] = (tree.placed[node.begin][axis] - node.centre[axis]) * 2 / node.width;
    }
    return made;
  }
};

ProxyMultipoles::ProxyMultipoles(const Device& device, const OwnTree& tree,
                                 const std::vector<bool>& wanted, int order, int components,
                                 Stream stream)
    : device_(device), basis_(order), components_(components), cells_(tree.nodes.size(), -1) {
  Walk walk{tree, wanted, cells_};
  walk.run();
  if (walk.count == 0) return;
  const std::int64_t size = std::int64_t{walk.count} * components * basis_.nodes();
  if (size > INT32_MAX)
    fail(ErrorCode::unsupported, "one rank's proxies have ", size, " values: use more ranks");
  std::vector<std::int32_t> parents, children;
  for (const std::vector<Walk::Family>& level : walk.families) {
    level_begin_.push_back(static_cast<std::int32_t>(parents.size()));
    for (const Walk::Family& family : level) {
      parents.push_back(family.parent);
      children.insert(children.end(), family.children.begin(), family.children.end());
    }
  }
  level_begin_.push_back(static_cast<std::int32_t>(parents.size()));
  points_ = {device, tree.placed, what, stream};
  leaves_ = {device, walk.leaves, what, stream};
  parents_ = {device, parents, what, stream};
  children_ = {device, children, what, stream};
  values_ = {device, static_cast<std::size_t>(size), what};
}

std::int32_t ProxyMultipoles::first_item(std::int32_t node) const {
  return cells_[node] * components_ * basis_.nodes();
}

Bundle ProxyMultipoles::charges() {
  return {components_, {Strided<double>{values_.data(), 0, 1, basis_.nodes()}}};
}

void ProxyMultipoles::compute(const SourceValues& inputs, Stream stream) {
  if (values_.size() == 0) return;
  const auto multipoles = Strided<double>::dense(values_.data(), {components_}, basis_.nodes());
  const LeafPoints points{{points_.data(), false, std::ssize(points_)},
                          leaves_.data(),
                          static_cast<std::int32_t>(leaves_.size()),
                          nullptr,
                          nullptr};
  run_stage(device_, PointsToMultipoles<double>{basis_.lagrange, points, inputs, multipoles},
            stream);
  Transfer<double> up = basis_.up;
  up.overwrite = true;
  up.components = components_;
  up.expansions = multipoles;
  for (auto level = std::ssize(level_begin_) - 2; level >= 0; --level) {
    const std::int64_t first = level_begin_[level];
    up.families = level_begin_[level + 1] - level_begin_[level];
    up.parents = parents_.data() + first;
    up.children = children_.data() + 8 * first;
    if (up.families != 0) run_stage(device_, up, stream);
  }
}

}  // namespace farfold::detail

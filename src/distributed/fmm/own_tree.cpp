#include "distributed/fmm/own_tree.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/interrupt.hpp"

namespace farfold::detail {
namespace {

constexpr std::int32_t leaf_size = 64;
constexpr int deepest_level = 200;
/// A region holds at most this share of the points, unless it's a leaf.
constexpr std::int64_t regions_a_rank = 128;

struct Entry {
  Point x;
  std::int32_t slot;
};

class Builder {
 public:
  Builder(const SharedSpace& space, const Sites& sites, std::span<const std::int32_t> slots,
          OwnTree& tree)
      : sites_(sites), tree_(tree) {
    entries.reserve(slots.size());
    for (const std::int32_t slot : slots) entries.push_back({space.place(sites[slot].x), slot});
    spare_.resize(entries.size());
  }

  /// Returns the node's own region. It's `covered` if one above it has been listed.
  Region grow(std::size_t index, bool covered) {
    const OwnTree::Node node = tree_.nodes[index];
    const double size =
        std::max({std::abs(node.centre[0]), std::abs(node.centre[1]), std::abs(node.centre[2])});
    // A cell at either end of the stretch is shared, and its box may hold many of another's points.
    const bool is_whole = node.begin != 0 && node.end != std::ssize(entries);
    const bool splits = node.count() > (is_whole ? leaf_size : 1) && node.level < deepest_level &&
                        node.width > 0x1p-48 * size;
    const bool is_small = is_whole && node.count() * regions_a_rank <= std::ssize(entries);
    const bool lists = !covered && (!splits || is_small);
    Region region;
    if (splits) {
      split(index);
      for (int i = 0; i < tree_.nodes[index].children; ++i) {
        region.include(grow(tree_.nodes[index].first_child + i, covered || lists));
      }
    } else {
      for (const Entry& entry : std::span(entries).subspan(node.begin, node.count())) {
        region.include({entry.x, entry.x, sites_[entry.slot].radius});
      }
    }
    tree_.nodes[index].radius = region.radius;
    if (lists) tree_.regions.push_back(region);
    return region;
  }

  std::vector<Entry> entries;

 private:
  void split(std::size_t index) {
    const OwnTree::Node node = tree_.nodes[index];
    if (node.count() > 1 << 16) check_interrupt();
    const std::span own = std::span(entries).subspan(node.begin, node.count());
    const auto octant_of = [&](const Entry& entry) {
      return 4 * int{entry.x[0] >= node.centre[0]} + 2 * int{entry.x[1] >= node.centre[1]} +
             int{entry.x[2] >= node.centre[2]};
    };
    std::array<std::int32_t, 8> counts{}, next{};
    for (const Entry& entry : own) ++counts[octant_of(entry)];
    tree_.nodes[index].first_child = static_cast<std::int32_t>(tree_.nodes.size());
    for (int octant = 0, first = 0; octant < 8; first += counts[octant++]) {
      next[octant] = first;
      if (counts[octant] == 0) continue;
      Point centre = node.centre;
      for (int axis = 0; axis < 3; ++axis)
        centre[axis] += node.width / ((octant << axis & 4) != 0 ? 4 : -4);
      tree_.nodes.push_back({centre, node.width / 2, node.begin + first,
                             node.begin + first + counts[octant], 0, 0, node.level + 1, octant, 0});
      ++tree_.nodes[index].children;
    }
    if (tree_.nodes[index].children == 1) return;
    for (const Entry& entry : own) spare_[next[octant_of(entry)]++] = entry;
    std::copy_n(spare_.begin(), own.size(), own.begin());
  }

  const Sites& sites_;
  OwnTree& tree_;
  std::vector<Entry> spare_;
};

}  // namespace

OwnTree::OwnTree(const SharedSpace& space, const Sites& sites, std::span<std::int32_t> slots) {
  if (slots.empty()) return;
  Builder builder(space, sites, slots, *this);
  nodes.push_back(
      {{}, 2 * space.half_width, 0, static_cast<std::int32_t>(slots.size()), 0, 0, 0, 0, 0});
  builder.grow(0, false);
  placed.reserve(slots.size());
  for (auto slot = slots.begin(); const Entry& entry : builder.entries) {
    *slot++ = entry.slot;
    placed.push_back(entry.x);
  }
}

}  // namespace farfold::detail

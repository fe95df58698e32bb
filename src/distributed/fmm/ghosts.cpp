#include "distributed/fmm/ghosts.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <iterator>
#include <span>
#include <vector>

#include "core/interrupt.hpp"

namespace farfold::detail {
namespace {

constexpr const char* what = "the ghosts";

/// The nodes of a tree that one other rank needs.
struct Needs {
  std::vector<std::int32_t> as_points, as_proxies;
  std::int64_t count = 0;
};

/// The regions, and their images around the lattice's cell.
std::vector<Region> with_images(std::span<const Region> regions, const Lattice& lattice) {
  std::vector<Region> all(regions.begin(), regions.end());
  const int reach = lattice.is_aligned ? 1 : 2;
  for (int axis = 0; axis < 3; ++axis) {
    const std::size_t count = lattice.repeats[axis] ? all.size() : 0;
    for (int step = -reach; step <= reach; ++step) {
      Point counts{};
      counts[axis] = step;
      for (std::size_t i = 0; i < count && step != 0; ++i) {
        all.push_back({lattice.shifted(all[i].low, counts), lattice.shifted(all[i].high, counts),
                       all[i].radius});
      }
    }
  }
  return all;
}

bool is_within(const OwnTree::Node& node, double reach, const Region& region) {
  double square = 0;
  for (int axis = 0; axis < 3; ++axis) {
    const double gap =
        std::max(region.low[axis] - node.centre[axis], node.centre[axis] - region.high[axis]) -
        node.width / 2;
    const double share = std::max(gap, 0.0) / std::max(reach, region.radius);
    square += share * share;
  }
  return square < 1;
}

/// `regions` has all that are within the reach of the node's parent.
void find_needs(const OwnTree& tree, std::int32_t index, std::span<const Region> regions,
                ProxyRule& rule, Needs& needs) {
  const OwnTree::Node& node = tree.nodes[index];
  if (node.count() > rule.nodes()) {
    const double reach = rule.reach(node);
    std::vector<Region> near;
    std::ranges::copy_if(regions, std::back_inserter(near),
                         [&](const Region& region) { return is_within(node, reach, region); });
    if (near.empty() && rule.resolves(node)) {
      needs.as_proxies.push_back(index);
      needs.count += rule.nodes();
      return;
    }
    for (int i = 0; i < node.children; ++i)
      find_needs(tree, node.first_child + i, near, rule, needs);
    if (node.children != 0) return;
  }
  needs.as_points.push_back(index);
  needs.count += node.count();
}

}  // namespace

Ghosts::Ghosts(Ranks& ranks, const Task& task) {
  const OwnTree& tree = *task.senders.tree;
  std::vector<Region> own;
  together(ranks, [&] { own = task.receivers.tree->regions; });
  const auto all = gather_on_all(ranks, own);
  std::vector<Needs> needs;
  std::vector<int> counts;
  together(ranks, [&] {
    const auto& [regions, starts] = all;
    needs.resize(ranks.size());
    std::vector<bool> wanted(tree.nodes.size());
    for (int rank = 0; rank < ranks.size(); ++rank) {
      check_interrupt();
      const std::span theirs(regions.data() + starts[rank], regions.data() + starts[rank + 1]);
      if (rank != ranks.rank() && !theirs.empty() && !tree.nodes.empty()) {
        find_needs(tree, 0, with_images(theirs, task.space.lattice()), task.rule, needs[rank]);
      }
      counts.push_back(static_cast<int>(needs[rank].count));
      for (const std::int32_t node : needs[rank].as_proxies) wanted[node] = true;
    }
    multipoles_ = std::make_unique<ProxyMultipoles>(task.device, tree, wanted, task.rule.order(),
                                                    task.components, task.stream);
  });
  route_ = Route::make(ranks, counts);

  Sites sent;
  together(ranks, [&] {
    const std::vector<double> nodes = chebyshev_nodes(task.rule.order());
    const int order = task.rule.order();
    sent.resize(route_.sent_slots());
    std::array<std::vector<std::int32_t>, 2> items, slots;  // of points, and of proxies
    for (int rank = 0; rank < ranks.size(); ++rank) {
      auto slot = static_cast<std::int32_t>(route_.first_sent_slot(rank));
      const auto send = [&](int kind, std::int32_t item, const PointSite& site) {
        items[kind].push_back(item);
        sent[slots[kind].emplace_back(slot++)] = site;
      };
      for (const std::int32_t index : needs[rank].as_points) {
        const OwnTree::Node& node = tree.nodes[index];
        for (std::int32_t i = node.begin; i < node.end; ++i) send(0, i, task.senders.sites[i]);
      }
      for (const std::int32_t index : needs[rank].as_proxies) {
        const OwnTree::Node& node = tree.nodes[index];
        for (int i = 0; i < task.rule.nodes(); ++i) {
          const auto along = [&](int axis, int place) {
            return node.centre[axis] + nodes[place % order] * node.width / 2;
          };
          send(1, multipoles_->first_item(index) + i,
               {task.space.given({along(0, i / order / order), along(1, i / order), along(2, i)}),
                0});
        }
      }
    }
    const auto upload = [&](int kind) -> Picks {
      return {{task.device, items[kind], what, task.stream},
              {task.device, slots[kind], what, task.stream}};
    };
    points_ = upload(0);
    proxies_ = upload(1);
  });
  const Sites received = route_.carry(ranks, sent);
  together(ranks, [&] {
    const std::vector<std::int32_t> slots = route_.filled_received_slots();
    sites_.reserve(slots.size());
    for (const std::int32_t slot : slots) sites_.push_back(received[slot]);
    slots_of_ghosts_ = {task.device, slots, what, task.stream};
  });
  std::array totals = {static_cast<double>(sites_.size()),
                       static_cast<double>(proxies_.items.size())};
  ranks.sum(totals);
  exist_ = totals[0] != 0;
  have_proxies_ = totals[1] != 0;
}

void Ghosts::pack(const Device& device, const SourceValues& inputs, const Bundle& slots,
                  Stream stream) {
  multipoles_->compute(inputs, stream);
  const auto copy = [&](const Bundle& from, const Picks& picks) {
    BundleCopy{from, picks.items.data(), slots, picks.slots.data()}.run(
        device, std::ssize(picks.items), stream);
  };
  copy(Bundle::of(inputs), points_);
  copy(multipoles_->charges(), proxies_);
}

void Ghosts::unpack(const Device& device, const Bundle& slots, const Bundle& inputs,
                    Stream stream) const {
  BundleCopy{slots, slots_of_ghosts_.data(), inputs, nullptr}.run(device, std::ssize(sites_),
                                                                  stream);
}

}  // namespace farfold::detail

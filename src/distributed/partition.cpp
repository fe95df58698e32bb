#include "distributed/partition.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/fail.hpp"
#include "farfold/detail/agreement.hpp"

namespace farfold::detail {
namespace {

/// [family]: whether a ghost acts on it.
std::vector<bool> find_boundary(const OwnCells& own, std::span<const Cell> ghosts) {
  std::vector<bool> boundary(own.family_count());
  if (ghosts.empty()) return boundary;
  const Interactions from_ghosts = own.link(ghosts, own.cells(), Device::cpu());
  const Lists& lists = InteractionsAccess::lists(from_ghosts);
  for (std::size_t family = 0; family < boundary.size(); ++family) {
    const std::span neighbours(lists.neighbours.data() + 27 * family, 27);
    boundary[family] = own.is_top(lists.targets->levels.data()[family])
                           ? lists.has_lattice_pairs()
                           : std::ranges::max(neighbours) >= 0;
  }
  return boundary;
}

/// `targets` is [family]. Whole families, so that none is multiplied twice.
Part make_part(const OwnCells& own, const std::vector<bool>& targets, std::span<const Cell> ghosts,
               const Device& device, Stream stream) {
  std::vector<bool> sources = targets;  // top families have no neighbours, and are in one part
  for (std::size_t family = 0; family < targets.size(); ++family) {
    if (!targets[family]) continue;
    for (const std::int32_t near : std::span(own.lists().neighbours.data() + 27 * family, 27)) {
      if (near >= 0) sources[near] = true;
    }
  }
  const auto select = [&](const std::vector<bool>& chosen, std::vector<std::int32_t>& indices) {
    std::vector<Cell> cells;
    for (std::int32_t family = 0; family < own.family_count(); ++family) {
      for (const std::int32_t index : own.family(family)) {
        if (index < 0 || !chosen[family]) continue;
        indices.push_back(index);
        cells.push_back(own.cells()[index]);
      }
    }
    return cells;
  };
  Part part;
  std::vector<Cell> from = select(sources, part.sources);
  from.insert(from.end(), ghosts.begin(), ghosts.end());
  const std::vector<Cell> to = select(targets, part.targets);
  if (!to.empty()) part.lists = own.link(from, to, device, stream);
  return part;
}

/// One number that depends on the kernel at the distances of a level. It's 0 for a kernel that is
/// not finite there, which the operators will refuse.
double sample_kernel(const Operators& operators, int level) {
  const double width = std::ldexp(operators.root_width(), -level);
  const std::vector<double> values =
      operators.root_width() == 0
          ? operators.matrix(level, {2, 1, 0})
          : operators.kernel().values(1.13 * width, 0.37 * width, -0.21 * width);
  double sum = 0;
  for (std::size_t i = 0; i < values.size(); ++i) sum += values[i] / static_cast<double>(i + 1);
  return std::isfinite(sum) ? sum : 0;
}

}  // namespace

Partition make_partition(Ranks& ranks, std::vector<Cell> cells, const std::array<double, 3>& period,
                         const Device& device, Stream stream) {
  Partition partition{OwnCells::gather(ranks, std::move(cells), period), {}, {}, {}, {}};
  partition.halo = find_halo(ranks, partition.own);
  together(ranks, [&] {
    std::vector<bool> targets = find_boundary(partition.own, partition.halo.ghosts);
    partition.boundary = make_part(partition.own, targets, partition.halo.ghosts, device, stream);
    targets.flip();
    partition.interior = make_part(partition.own, targets, {}, device, stream);
  });
  for (const Part* part : {&partition.interior, &partition.boundary}) {
    for (int level = 0; part->lists && level <= max_level; ++level) {
      const LevelLists& counts = InteractionsAccess::lists(*part->lists).levels[level];
      partition.pairs[level] += static_cast<double>(counts.pairs);
    }
  }
  ranks.sum(partition.pairs);
  return partition;
}

void require_one_kernel(Ranks& ranks, const Operators& operators, const Partition& partition) {
  std::array<double, 2 * std::size_t{max_level + 1}> least{};  // of a sample, and of its negative
  together(ranks, [&] {
    for (std::size_t level = 0; level <= max_level; ++level) {
      if (!partition.uses(static_cast<int>(level))) continue;
      least[2 * level] = sample_kernel(operators, static_cast<int>(level));
      least[2 * level + 1] = -least[2 * level];
    }
  });
  ranks.minimum(least);
  const double slack = std::max(operators.tolerance() / 10, 1e-12);  // processors round differently
  for (std::size_t level = 0; level <= max_level; ++level) {
    const double low = least[2 * level];
    const double high = -least[2 * level + 1];
    if (high - low <= slack * std::max(high, -low)) continue;
    fail(ErrorCode::invalid_argument, "the ranks differ in the kernel: a sample of it on level ",
         level, " is ", low, " on one and ", high, " on another");
  }
}

}  // namespace farfold::detail

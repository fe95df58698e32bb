#include "distributed/partition.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/fail.hpp"
#include "farfold/detail/agreement.hpp"

namespace farfold::detail {
namespace {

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
  Partition partition{OwnCells::gather(ranks, std::move(cells), period), {}, {}, {}};
  partition.halo = find_halo(ranks, partition.own);
  together(ranks, [&] {
    partition.split = split_targets(partition.own, partition.halo.ghosts, device, stream);
  });
  for (const Part* part : {&partition.split.interior, &partition.split.boundary}) {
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
      if (partition.pairs[level] == 0 && !partition.own.is_top(static_cast<int>(level))) continue;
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

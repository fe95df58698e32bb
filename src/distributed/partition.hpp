#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "distributed/directory.hpp"
#include "farfold/operators.hpp"

namespace farfold::detail {

/// Some of a rank's targets.
struct Part {
  /// The own cells behind the first sources and behind the targets of `lists`.
  std::vector<std::int32_t> sources, targets;
  /// Empty without targets.
  std::optional<Interactions> lists;
};

/// All that one rank knows of the tree.
struct Partition {
  OwnCells own;
  Halo halo;
  Part interior;  ///< needs no ghosts, and so can run while they travel
  Part boundary;  ///< the ghosts follow its own sources
  /// [level]: on all ranks together.
  std::array<double, max_level + 1> pairs;

  /// Whether any rank needs the operators of `level`.
  [[nodiscard]] bool uses(int level) const { return pairs[level] != 0 || own.is_top(level); }
};

/// Collective. The lists are built on `device`. Waits for `stream`.
Partition make_partition(Ranks& ranks, std::vector<Cell> cells, const std::array<double, 3>& period,
                         const Device& device, Stream stream);

/// Collective. Compares the ranks' kernels or matrices on the levels that use them.
/// @throws Error `invalid_argument` if they differ.
void require_one_kernel(Ranks& ranks, const Operators& operators, const Partition& partition);

}  // namespace farfold::detail

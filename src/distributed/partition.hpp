#pragma once

#include <array>
#include <vector>

#include "distributed/directory.hpp"
#include "distributed/split.hpp"
#include "farfold/operators.hpp"

namespace farfold::detail {

/// All that one rank knows of the tree.
struct Partition {
  OwnCells own;
  Halo halo;
  Split split;
  /// [level]: on all ranks together.
  std::array<double, max_level + 1> pairs;
};

/// Collective. The lists are built on `device`.
Partition make_partition(Ranks& ranks, std::vector<Cell> cells, const std::array<double, 3>& period,
                         const Device& device, Stream stream);

/// Collective. Compares the ranks' kernels or matrices on the levels that use them.
/// @throws Error `invalid_argument` if they differ.
void require_one_kernel(Ranks& ranks, const Operators& operators, const Partition& partition);

}  // namespace farfold::detail

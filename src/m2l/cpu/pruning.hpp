#pragma once

// Spends the room that the tolerance leaves: on float for weak modes, and on leaving out the
// entries that join two weak modes.

#include <vector>

#include "m2l/engine.hpp"

namespace farfold::detail::cpu {

/// [group][strip]: the depths of a `Staircase`. A group is an offset, or a set of axes if folded.
using Depths = std::vector<std::vector<int>>;

/// Which entries of the operators are kept, and in which precision.
struct Pruning {
  int rank;
  /// The block of this many modes keeps the plan's precision. The rest is in float.
  int lead;
  Depths lead_depths;
  /// Empty if `lead` is `rank`.
  Depths tail_depths;
};

template <class Real>
Pruning prune(const CompressedRequest& request);

}  // namespace farfold::detail::cpu

#pragma once

// Spends the room that the tolerance leaves: on shorter formats for the operators' weak entries,
// and on leaving out the weakest.

#include <vector>

#include "cpu/formats.hpp"
#include "m2l/engine.hpp"

namespace farfold::detail::cpu {

/// The target modes of a strip, which are kept or left out together.
inline constexpr int pruned_columns = line_size<float>;

/// [group][strip]: the leading source modes taken, which never rise along a group. A group is an
/// offset or, if folded, a set of axes less 1.
using Depths = std::vector<std::vector<int>>;

/// 0 beyond the end of `depths`.
inline int depth_of(const Depths& depths, std::size_t group, std::size_t strip) {
  return group < depths.size() && strip < depths[group].size() ? depths[group][strip] : 0;
}

struct Pruning {
  /// The modes that any entry needs.
  int rank = 0;
  /// The largest leading block of which nothing is rounded beyond the plan's precision.
  int full_precision_rank = 0;
  /// Each is empty or contains those before it. An entry takes the first format that has it.
  Depths doubles, floats, bfloats;
};

template <class Real>
Pruning prune(const CompressedRequest& request, bool bfloat_allowed);

}  // namespace farfold::detail::cpu

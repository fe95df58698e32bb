#pragma once

// The precision of all ranks' points, which one rank's part of them may not show.

#include "distributed/fmm/layout.hpp"

namespace farfold::detail {

/// Collective. Sets `are_floats`, and what the space knows of periodic copies.
void settle_precision(Ranks& ranks, PointLayout& layout, const Sites& given_targets,
                      bool targets_came_as_floats);

}  // namespace farfold::detail

#pragma once

// The period of the caller's cells.

#include <array>
#include <optional>
#include <span>
#include <string_view>

#include "tree/lists.hpp"

namespace farfold::detail {

/// `InteractionOptions::period` in the coarsest cells of these sets, or in those of `top_level`.
/// Without any it's not set.
/// @throws Error `invalid_argument` or `unsupported` if those do not tile the box.
Periodicity find_periodicity(const std::array<double, 3>& period, const Families& sources,
                             const Families& targets, std::optional<int> top_level);

struct IndexedCell {
  std::int32_t index;  ///< -1 for a vacant box
  Cell cell;
};

/// Fills `top` of both sets, which may be one, from the boxes of their top level.
/// @throws Error `unsupported` if the block around them is too large.
void place_top_cells(const Periodicity& periodicity, std::span<const IndexedCell> source_boxes,
                     std::span<const IndexedCell> target_boxes, Families& sources,
                     Families& targets);

}  // namespace farfold::detail

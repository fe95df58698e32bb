#pragma once

// The period of the caller's cells.

#include <array>
#include <optional>
#include <span>
#include <vector>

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

/// The lowest corner of the block around the top cells of both sets, which may be one.
/// @throws Error `unsupported` if the block is too large.
Cell top_corner(const Periodicity& periodicity, std::span<const IndexedCell> source_boxes,
                std::span<const IndexedCell> target_boxes);

/// `Families::top`, from the boxes of the top level.
std::vector<TopCell> top_cells(std::span<const IndexedCell> boxes, const Cell& corner);

}  // namespace farfold::detail

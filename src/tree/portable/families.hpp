#pragma once

#include <string_view>

#include "tree/backend/backend.hpp"
#include "tree/inputs.hpp"
#include "tree/lists.hpp"

namespace farfold::detail::FARFOLD_BACKEND {

/// Checks `cells`, groups them into `families`, and returns how many each level has. The families'
/// arrays are complete in stream order.
Counts<max_level + 1> group_into_families(Workspace& workspace, CellArray cells,
                                          std::string_view name, Families& families);

}  // namespace farfold::detail::FARFOLD_BACKEND

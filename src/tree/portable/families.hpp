#pragma once

#include <string_view>

#include "tree/backend/backend.hpp"
#include "tree/inputs.hpp"
#include "tree/lists.hpp"

namespace farfold::detail::FARFOLD_BACKEND {

/// Checks `cells` and groups them into `families`, whose arrays are complete in stream order.
void group_into_families(Workspace& workspace, CellArray cells, std::string_view name,
                         Families& families);

}  // namespace farfold::detail::FARFOLD_BACKEND

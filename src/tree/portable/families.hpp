#pragma once

#include <string_view>
#include <vector>

#include "tree/adaptive_tree.hpp"
#include "tree/backend/backend.hpp"
#include "tree/find_top.hpp"
#include "tree/inputs.hpp"
#include "tree/lists.hpp"

namespace farfold::detail::FARFOLD_BACKEND {

/// Checks `cells` and groups them into `families`, whose arrays are complete in stream order.
void group_into_families(Workspace& workspace, CellArray cells, std::string_view name,
                         Families& families);

/// Fills `neighbours` and `levels` of lists that have their device, families and periodicity.
/// Waits.
void link_families(Workspace& workspace, const Parent* sources, const Parent* targets,
                   Lists& lists);

/// The boxes of one level, on the host.
std::vector<IndexedCell> read_boxes(Workspace& workspace, const Parent* parents,
                                    const Families& families, int level);

}  // namespace farfold::detail::FARFOLD_BACKEND

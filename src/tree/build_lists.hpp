#pragma once

// List building, on arrays that are already on the workspace's device. That device is current.

#include <array>
#include <cstdint>
#include <optional>

#include "tree/inputs.hpp"
#include "tree/lists.hpp"
#include "tree/workspace.hpp"

namespace farfold::detail {

/// The sources and the targets, with the names that messages give them.
struct CellSets {
  CellArray sources, targets;
  const char* source_name;
  const char* target_name;
  /// Whether the sources are the targets.
  bool shared;
  /// As in `InteractionOptions`.
  std::array<double, 3> period = {};
  /// The coarsest level of the whole tree, if these cells are only a part of it.
  std::optional<int> coarsest_level = std::nullopt;
};

/// Lists as the caller gave them: a table of slots, or pairs.
struct GivenLists {
  /// Entry i of a table belongs to target i / 216 and may be null; `targets` is then unused.
  bool is_table;
  IndexArray targets, sources;
  std::int64_t size;
  std::int64_t base;
};

/// A good `expected_bytes` for the workspace.
constexpr std::size_t list_workspace_bytes(std::int64_t cells, std::int64_t given_targets) {
  return static_cast<std::size_t>(30 * cells + 10 * given_targets);
}

// Each of these waits for the stream.
#define FARFOLD_PORTABLE_LISTS                                                                   \
  /* Checks the cells and fills `lists`. */                                                      \
  void build_standard_lists(Workspace& workspace, const CellSets& cells, Lists& lists);          \
  /* Checks the caller's lists and puts them in place of the standard ones. */                   \
  void apply_given_lists(Workspace& workspace, const CellSets& cells, const GivenLists& given,   \
                         Lists& lists);                                                          \
  /* Finds the levels that are standard among the cells in their lists. `candidates` has a bit   \
     for each level whose lists are a proper part of the standard ones. */                       \
  void find_omitted_cells(Workspace& workspace, std::uint64_t candidates, Lists& lists);         \
  /* Removes the target families that have no source beside them from standard lists. These then \
   * serve only a compressed method that adds. */                                                \
  void drop_idle_targets(Workspace& workspace, Lists& lists);                                    \
  /* Fills `levels`, `neighbours` and `listed` of `transposed`. */                               \
  void reverse_pairs(Workspace& workspace, const Lists& lists, Lists& transposed);

namespace on_cpu {
FARFOLD_PORTABLE_LISTS
}  // namespace on_cpu

namespace on_cuda {
FARFOLD_PORTABLE_LISTS
}  // namespace on_cuda

#undef FARFOLD_PORTABLE_LISTS

}  // namespace farfold::detail

#pragma once

// List building, on arrays that are already on the workspace's device. That device is current.

#include <cstdint>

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

// `build_standard_lists` checks the cells and fills `lists`. `apply_given_lists` then checks the
// caller's lists and puts them in place of the standard ones. Both wait for the stream.

namespace on_cpu {
void build_standard_lists(Workspace& workspace, const CellSets& cells, Lists& lists);
void apply_given_lists(Workspace& workspace, const CellSets& cells, const GivenLists& given,
                       Lists& lists);
}  // namespace on_cpu

namespace on_cuda {
void build_standard_lists(Workspace& workspace, const CellSets& cells, Lists& lists);
void apply_given_lists(Workspace& workspace, const CellSets& cells, const GivenLists& given,
                       Lists& lists);
}  // namespace on_cuda

}  // namespace farfold::detail

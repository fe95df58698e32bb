#pragma once

// Finds the systems of a batch from the ids of its points.

#include <cstdint>
#include <string_view>
#include <vector>

#include "strided.hpp"
#include "tree/inputs.hpp"
#include "tree/workspace.hpp"

namespace farfold::detail {

/// Consecutive points, once they are sorted by their ids.
struct PointRange {
  std::int32_t first = 0, size = 0;
};

struct System {
  std::int64_t id;
  PointRange sources, targets;
};

struct Grouping {
  struct Group {
    std::int64_t id, first;
  };

  /// [sorted point]: the caller's index, in the workspace. Null if they are sorted as they come.
  const std::int32_t* order = nullptr;
  std::vector<Group> groups;  ///< by rising id, and then one that begins at the end
};

#define FARFOLD_PORTABLE_BATCH                                                             \
  /* Refuses an id that is negative, or not under `periods` if there are any. Waits. */    \
  Grouping group_by_id(Workspace& workspace, IndexArray ids, std::int64_t count,           \
                       std::int64_t periods, std::string_view name);                       \
  /* to[i] = from[order[i]] for all right-hand sides, or `back` to[order[i]] = from[i]. */ \
  void permute_items(Workspace& workspace, const std::int32_t* order, bool back,           \
                     std::int64_t items, std::int64_t nrhs, ValueArray from, ValueArray to);

namespace on_cpu {
FARFOLD_PORTABLE_BATCH
}  // namespace on_cpu
namespace on_cuda {
FARFOLD_PORTABLE_BATCH
}  // namespace on_cuda
#undef FARFOLD_PORTABLE_BATCH

}  // namespace farfold::detail

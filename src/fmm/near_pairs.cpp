#include "fmm/near_pairs.hpp"

#include <numeric>

#include "core/fail.hpp"
#include "m2l/arguments.hpp"
#include "tree/backend/dispatch.hpp"

namespace farfold::detail {
namespace {

template <class T>
ExpansionArray require_size(std::string_view name, ArrayView<T> array, std::int64_t size) {
  if (array.size() != size) {
    fail(ErrorCode::invalid_argument, name, " has ", array.size(), " values, where ", size,
         " are due");
  }
  return {name, array, size, 1};
}

}  // namespace

std::vector<std::int64_t> near_row_offsets(const Geometry& geometry, bool exclude_self,
                                           Stream stream) {
  const PointTree& targets = *geometry.targets;
  const std::vector<SourceRun> runs = targets.runs.to_host(stream);
  const std::vector<std::int32_t> order = targets.order.to_host(stream);
  std::vector<std::int64_t> offsets(order.size() + 1);
  for (const TargetGroup& group : targets.groups.to_host(stream)) {
    std::int64_t sources = exclude_self ? -1 : 0;
    for (const SourceRun run : std::span(runs).subspan(group.first_run, group.runs)) {
      sources += run.end - run.begin;
    }
    for (const std::int32_t target : std::span(order).subspan(group.first_target, group.targets)) {
      offsets[target + 1] = sources;
    }
  }
  std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());
  return offsets;
}

void write_near_pairs(const Device& device, const Geometry& geometry, bool exclude_self,
                      ArrayView<std::int64_t> row_offsets, ArrayView<std::int32_t> columns,
                      Stream stream) {
  const std::vector<std::int64_t> offsets = near_row_offsets(geometry, exclude_self, stream);
  check_arrays(device, require_size("row_offsets", row_offsets, std::ssize(offsets)),
               require_size("columns", columns, offsets.back()));
  copy_bytes(device, row_offsets.data(), offsets.data(), std::span(offsets).size_bytes(), stream);
  Workspace workspace(device, stream, 0);
  FARFOLD_FOR_DEVICE(device, write_near_columns)(workspace, *geometry.sources, *geometry.targets,
                                                 exclude_self, row_offsets.data(), columns.data());
  workspace.wait();
}

}  // namespace farfold::detail

#include "fmm/geometry/near_pairs.hpp"

#include <algorithm>
#include <numeric>

#include "core/fail.hpp"
#include "fmm/geometry/close_pairs.hpp"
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

ClosePairs close_pairs_of(const PointProblem& problem, Stream stream) {
  return {problem.geometry, Direction::forward, problem.exclude_self, stream};
}

}  // namespace

std::vector<std::int64_t> near_row_offsets(const PointProblem& problem, Stream stream) {
  if (problem.geometry.cell) return close_pairs_of(problem, stream).offsets;
  const PointTree& targets = *problem.geometry.targets;
  const std::vector<SourceRun> runs = targets.near.runs.to_host(stream);
  const std::vector<std::int32_t> order = targets.order.to_host(stream);
  const Heaps& source_heaps = problem.geometry.sources->near.heaps;
  const std::vector<Heap> list = source_heaps.list.to_host(stream);
  const HeapView heaps{list.data(), static_cast<std::int32_t>(list.size()), source_heaps.copies};
  std::vector<std::int64_t> offsets(order.size() + 1);
  for (const TargetGroup& group : targets.near.groups.to_host(stream)) {
    std::int64_t sources = problem.exclude_self ? -1 : 0;
    for (const SourceRun run : std::span(runs).subspan(group.first_run, group.runs)) {
      sources += heaps.with_copies(run);
    }
    for (const std::int32_t target : std::span(order).subspan(group.first_target, group.targets)) {
      offsets[target + 1] = sources;
    }
  }
  for (const auto [first, copies] : targets.near.heaps.list.to_host(stream)) {
    for (std::int32_t copy = copies.begin; copy < copies.end; ++copy) {
      offsets[order[copy] + 1] = offsets[order[first] + 1];
    }
  }
  std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());
  return offsets;
}

template <class Index>
void write_near_pairs(const PointProblem& problem, ArrayView<std::int64_t> row_offsets,
                      ArrayView<Index> columns, Stream stream) {
  const Device& device = problem.device;
  const DeviceScope scope(device);
  const std::vector<std::int64_t> offsets = near_row_offsets(problem, stream);
  check_arrays(problem.arrays_device, require_size("row_offsets", row_offsets, std::ssize(offsets)),
               require_size("columns", columns, offsets.back()));
  const std::size_t offset_bytes = std::span(offsets).size_bytes();
  if (problem.geometry.cell) {
    const std::vector<std::int32_t> senders = close_pairs_of(problem, stream).senders;
    const std::vector<Index> entries(senders.begin(), senders.end());
    copy_bytes(problem.arrays_device, row_offsets.data(), offsets.data(), offset_bytes, stream);
    return copy_bytes(problem.arrays_device, columns.data(), entries.data(),
                      entries.size() * sizeof(Index), stream);
  }
  Workspace workspace(device, stream, 0);
  const bool staged = problem.arrays_device.index() != device.index();
  constexpr const char* what = "the near pairs";
  auto* const rows =
      staged ? workspace.take<std::int64_t>(row_offsets.size(), what) : row_offsets.data();
  auto* const entries = staged ? workspace.take<Index>(columns.size(), what) : columns.data();
  copy_bytes(device, rows, offsets.data(), offset_bytes, stream);
  FARFOLD_FOR_DEVICE(device, write_near_columns)(
      workspace, *problem.geometry.sources, *problem.geometry.targets, problem.exclude_self, rows,
      {entries, sizeof(Index) == sizeof(std::int64_t)});
  if (staged) {
    std::ranges::copy(offsets, row_offsets.data());
    copy_bytes(device, columns.data(), entries, columns.size() * sizeof(Index), stream);
  }
  workspace.wait();
}

template void write_near_pairs(const PointProblem&, ArrayView<std::int64_t>,
                               ArrayView<std::int32_t>, Stream);
template void write_near_pairs(const PointProblem&, ArrayView<std::int64_t>,
                               ArrayView<std::int64_t>, Stream);

}  // namespace farfold::detail

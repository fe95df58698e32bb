#pragma once

// A heap is many points at one place. A tree's cells hold only its first point, so that it costs
// what one point does. The others, its copies, follow all the cells' points, heap after heap.

#include <cstdint>

#include "core/buffer.hpp"
#include "farfold/p2p/job.hpp"
#include "tree/search.hpp"

namespace farfold::detail {

/// Fewer coincident points cost less than setting them aside would.
inline constexpr int least_heap = 8;

struct Heap {
  std::int32_t first;
  SourceRun copies;
};

/// A tree's heaps as the loops see them, in the order of their points. There may be none.
struct HeapView {
  const Heap* heaps = nullptr;
  std::int32_t count = 0;
  SourceRun copies = {};  ///< of all heaps

  /// The heap of a copy.
  [[nodiscard]] FARFOLD_HOST_DEVICE const Heap& heap_of(std::int32_t copy) const {
    return heaps[partition_point(0, count,
                                 [&](int heap) { return heaps[heap].copies.end <= copy; })];
  }

  /// The point that stands for `point` in the cells.
  [[nodiscard]] FARFOLD_HOST_DEVICE std::int32_t original(std::int32_t point) const {
    return count == 0 || point < copies.begin ? point : heap_of(point).first;
  }

  /// The copies of consecutive points in the cells.
  [[nodiscard]] FARFOLD_HOST_DEVICE SourceRun copies_of(SourceRun points) const {
    return {copies_from(points.begin), copies_from(points.end)};
  }

  /// How many those points are, with their copies.
  [[nodiscard]] FARFOLD_HOST_DEVICE std::int32_t with_copies(SourceRun points) const {
    const SourceRun more = copies_of(points);
    return points.end - points.begin + (more.end - more.begin);
  }

 private:
  [[nodiscard]] FARFOLD_HOST_DEVICE std::int32_t copies_from(std::int32_t point) const {
    const int next = partition_point(0, count, [&](int heap) { return heaps[heap].first < point; });
    return next == count ? copies.end : heaps[next].copies.begin;
  }
};

struct Heaps {
  Buffer<Heap> list;
  SourceRun copies = {};

  [[nodiscard]] HeapView view() const {
    return {list.data(), static_cast<std::int32_t>(list.size()), copies};
  }
};

}  // namespace farfold::detail

#pragma once

#include <cstdint>

#include "core/point_array.hpp"
#include "tree/heaps.hpp"
#include "tree/portable/curve.hpp"

namespace farfold::detail::FARFOLD_BACKEND {

/// Equal keys do not tell, since they have only so many bits of the root's width.
FARFOLD_WORKER inline bool coincide(const PointArray& points, std::int32_t i, std::int32_t j) {
  const Point a = points[i];
  const Point b = points[j];
  return a[0] == b[0] && a[1] == b[1] && a[2] == b[2];
}

/// Finds the heaps among sorted points, and moves their copies to the end of `order`.
inline Heaps find_heaps(Workspace& workspace, Curve curve, PointArray points, std::int32_t* order) {
  constexpr const char* what = "the coincident points";
  const Workspace::Frame frame(workspace);
  const std::int64_t size = curve.size;
  // Whether a point lies where the one before does.
  auto* const repeats = workspace.take<bool>(size + 1, what);
  for_each(workspace, size + 1, [=] FARFOLD_WORKER(std::int64_t i) {
    repeats[i] = i != 0 && i != size && curve.keys[i - 1] == curve.keys[i] &&
                 coincide(points, order[i - 1], order[i]);
  });

  // The copies up to and including each point, and then likewise the heaps.
  auto* const copies = workspace.take<std::int32_t>(size, what);
  auto* const heaps = workspace.take<std::int32_t>(size, what);
  for_each(workspace, size, [=] FARFOLD_WORKER(std::int64_t i) {
    int alike = 1;
    for (std::int64_t j = i; alike < least_heap && repeats[j]; --j) ++alike;
    for (std::int64_t j = i + 1; alike < least_heap && repeats[j]; ++j) ++alike;
    copies[i] = alike == least_heap && repeats[i] ? 1 : 0;
    heaps[i] = alike == least_heap && !repeats[i] ? 1 : 0;
  });
  running_sum(workspace, copies, size);
  running_sum(workspace, heaps, size);
  const auto end = static_cast<std::int32_t>(size);
  const std::int32_t kept = end - workspace.read(copies + size - 1);
  const auto count = static_cast<std::size_t>(workspace.read(heaps + size - 1));

  Heaps found{{workspace.device(), count, what}, {kept, end}};
  Heap* const list = found.list.data();
  // Each point's count of heaps has served by then, and makes way for its index.
  for_each(workspace, size, [=] FARFOLD_WORKER(std::int64_t i) {
    const std::int32_t before = i == 0 ? 0 : copies[i - 1];
    const bool is_copy = copies[i] != before;
    if (is_copy && !repeats[i + 1]) list[heaps[i] - 1].copies.end = kept + copies[i];
    if (!is_copy && i + 1 < size && copies[i + 1] != before) {
      list[heaps[i] - 1].first = static_cast<std::int32_t>(i) - before;
      list[heaps[i] - 1].copies.begin = kept + before;
    }
    heaps[i] = order[i];
  });
  for_each(workspace, size, [=] FARFOLD_WORKER(std::int64_t i) {
    const std::int32_t before = i == 0 ? 0 : copies[i - 1];
    order[copies[i] != before ? kept + before : i - before] = heaps[i];
  });
  return found;
}

}  // namespace farfold::detail::FARFOLD_BACKEND

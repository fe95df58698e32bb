#pragma once

// The steps of fmm/sums/all_pairs.cpp, for `for_each_row`.

#include <cstdint>

#include "fmm/arrays/scramble.hpp"
#include "m2l/norm.hpp"
#include "point_values.hpp"
#include "tree/root_cube.hpp"

namespace farfold::detail {

/// The box around the points from `begin` up to `end`. It calls `visit(index, point)` for this
/// lane's share of them.
template <class Visit>
FARFOLD_STAGE Box row_box(const PointArray& points, std::int64_t begin, std::int64_t end, int lane,
                          int width, const Visit& visit) {
  Box box{points[begin], points[begin]};
  for (std::int64_t i = begin + lane; i < end; i += width) {
    const Point x = points[i];
    FARFOLD_UNROLL_INNERMOST
    for (int axis = 0; axis < 3; ++axis) {
      box.low[axis] = box.low[axis] < x[axis] ? box.low[axis] : x[axis];
      box.high[axis] = box.high[axis] > x[axis] ? box.high[axis] : x[axis];
    }
    visit(i, x);
  }
  FARFOLD_UNROLL_INNERMOST
  for (int axis = 0; axis < 3; ++axis) {
    box.low[axis] = -row_maximum(-box.low[axis], width);
    box.high[axis] = row_maximum(box.high[axis], width);
  }
  return box;
}

/// Makes a `DirectJob` of a chunk of the sources. A row is a slice of the chunk.
struct PrepareSlices {
  static constexpr int lanes = row_block_threads;

  PointArray sources;
  SourceValues values;
  int inputs;  ///< of a source
  bool random_signs;
  const Point* targets;
  std::int64_t target_count;
  std::int64_t blocks;  ///< of targets
  int block_size;
  bool periodic;
  const std::int32_t* own_sources;

  Point* widened;  ///< null if the sources are in double
  double* charges;
  SourceRun* runs;  ///< [slice][2]
  TargetGroup* groups;
  std::int32_t* own_in_chunk;  ///< null without `exclude_self`
  std::int64_t first = 0, count = 0, slices = 0;

  FARFOLD_STAGE void operator()(std::int64_t slice, int lane, int width) const {
    const auto narrow = [](std::int64_t value) { return static_cast<std::int32_t>(value); };
    const std::int32_t begin = narrow(count * slice / slices);
    const std::int32_t end = narrow(count * (slice + 1) / slices);
    const auto copy = [&](std::int64_t source, const Point& x) {
      if (widened != nullptr) widened[source - first] = x;
      double* const to = charges + (source - first) * inputs;
      gather_point(values, source, 0, to);
      if (!random_signs || (scramble(source) & 1) == 0) return;
      for (int i = 0; i < inputs; ++i) to[i] = -to[i];
    };
    const Box box = row_box(sources, first + begin, first + end, lane, width, copy);

    // The first run is guarded against distance zero. Where no target is near, it has one source.
    int guarded = periodic || end - begin == 1 ? 1 : 0;
    for (std::int64_t i = lane; i < target_count && guarded == 0; i += width) {
      const auto within = [&](int axis) {
        return box.low[axis] <= targets[i][axis] && targets[i][axis] <= box.high[axis];
      };
      guarded = within(0) && within(1) && within(2) ? 1 : 0;
    }
    guarded = row_maximum(guarded, width);
    if (lane == 0) {
      runs[2 * slice] = {begin, guarded != 0 ? end : begin + 1};
      runs[2 * slice + 1] = {begin + 1, end};
    }
    for (std::int64_t block = lane; block < blocks; block += width) {
      const std::int64_t start = block * block_size;
      const std::int64_t size = block + 1 < blocks ? block_size : target_count - start;
      groups[slice * blocks + block] = {narrow(start), narrow(size), narrow(2 * slice), 2 - guarded,
                                        narrow(slice * target_count + start)};
    }
    if (own_in_chunk == nullptr) return;
    for (std::int64_t i = slice * width + lane; i < target_count; i += slices * width) {
      own_in_chunk[i] = narrow(item_of(own_sources, i) - first);
    }
  }
};

/// A row is one value of one target.
struct CombineSlices {
  static constexpr int lanes = 32;

  const double* partial;  ///< [slice][row]
  std::int64_t slices, length;
  bool squares;
  bool overwrite;
  double* fields;

  FARFOLD_HOST_DEVICE void operator()(std::int64_t row, int lane, int width) const {
    double sum = lane == 0 && !overwrite ? fields[row] : 0;
    Norm norm;
    norm.add(sum);
    if (squares) {
      for (std::int64_t i = lane; i < slices; i += width) norm.add(partial[i * length + row]);
    } else {
      for (std::int64_t i = lane; i < slices; i += width) sum += partial[i * length + row];
    }
    sum = squares ? norm.of_row(width) : row_sum(sum, width);
    if (lane == 0) fields[row] = sum;
  }
};

struct CombineManySlices : CombineSlices {
  static constexpr int lanes = row_block_threads;
};

}  // namespace farfold::detail

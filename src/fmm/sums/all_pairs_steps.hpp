#pragma once

// The steps of fmm/sums/all_pairs.cpp, for `for_each_row`.

#include <array>
#include <cstdint>

#include "fmm/arrays/read_ahead.hpp"
#include "fmm/arrays/scramble.hpp"
#include "lattice/lattice.hpp"
#include "m2l/norm.hpp"
#include "point_values.hpp"
#include "tree/root_cube.hpp"

namespace farfold::detail {

/// The box around the points from `begin` up to `end`.
FARFOLD_STAGE Box row_box(const PointArray& points, std::int64_t begin, std::int64_t end, int lane,
                          int width) {
  const auto in = [&]<class Real>(const Real* first) {
    using Triple = std::array<Real, 3>;
    const auto read = [&](std::int64_t i) {
      return Triple{first[3 * i], first[3 * i + 1], first[3 * i + 2]};
    };
    Triple low = read(begin);
    Triple high = low;
    read_ahead(begin, end, lane, width, read, [&](std::int64_t, const Triple& x) {
      FARFOLD_UNROLL_INNERMOST
      for (int axis = 0; axis < 3; ++axis) {
        low[axis] = low[axis] < x[axis] ? low[axis] : x[axis];
        high[axis] = high[axis] > x[axis] ? high[axis] : x[axis];
      }
    });
    Box box{};
    FARFOLD_UNROLL_INNERMOST
    for (int axis = 0; axis < 3; ++axis) {
      box.low[axis] = -row_maximum(-low[axis], width);
      box.high[axis] = row_maximum(high[axis], width);
    }
    return box;
  };
  return points.is_float ? in(static_cast<const float*>(points.first))
                         : in(static_cast<const double*>(points.first));
}

/// Makes a `DirectJob` of a chunk of the sources. A row is a slice of the chunk.
struct PrepareSlices {
  static constexpr int lanes = 32;

  PointArray sources;
  SourceValues values;
  int inputs;  ///< of a source
  bool random_signs;
  const Point* targets;
  std::int64_t target_count;
  std::int64_t blocks;  ///< of targets
  int block_size;
  Lattice lattice;
  const std::int32_t* own_sources;
  const double* cores;

  // Each of these four is null if the job reads the array as it is.
  Point* widened;
  double* charges;
  Point* images;  ///< [slice][target]
  double* image_cores;
  SourceRun* runs;  ///< [slice][2]
  TargetGroup* groups;
  std::int32_t* own_in_chunk;  ///< null without `exclude_self`
  std::int64_t first = 0, count = 0, slices = 0;

  FARFOLD_STAGE void operator()(std::int64_t slice, int lane, int width) const {
    const auto narrow = [](std::int64_t value) { return static_cast<std::int32_t>(value); };
    const std::int32_t begin = narrow(count * slice / slices);
    const std::int32_t end = narrow(count * (slice + 1) / slices);
    const Box box = row_box(sources, first + begin, first + end, lane, width);
    if (widened != nullptr) {
      read_ahead(
          begin, end, lane, width, [&](std::int64_t i) { return sources[first + i]; },
          [&](std::int64_t i, const Point& x) { widened[i] = x; });
    }
    for (int input = 0; charges != nullptr && input < inputs; ++input) {
      copy_input(input, begin, end, lane, width);
    }

    // The first run is guarded against distance zero. Where no target is near, it has one source.
    int guarded = lattice.is_set() || end - begin == 1 ? 1 : 0;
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
    const std::int64_t first_target = images != nullptr ? slice * target_count : 0;
    for (std::int64_t block = lane; block < blocks; block += width) {
      const std::int64_t start = block * block_size;
      const std::int64_t size = block + 1 < blocks ? block_size : target_count - start;
      groups[slice * blocks + block] = {narrow(first_target + start), narrow(size),
                                        narrow(2 * slice), 2 - guarded,
                                        narrow(slice * target_count + start)};
    }
    for (std::int64_t i = lane; images != nullptr && i < target_count; i += width) {
      Point r = targets[i];
      for (int axis = 0; axis < 3; ++axis) r[axis] -= (box.low[axis] + box.high[axis]) / 2;
      images[first_target + i] = lattice.shifted(targets[i], lattice.to_nearest(r));
      if (cores != nullptr) image_cores[first_target + i] = cores[i];
    }
    if (own_in_chunk == nullptr) return;
    const std::int64_t sharing = images != nullptr ? 1 : slices;
    for (std::int64_t i = slice % sharing * width + lane; i < target_count; i += sharing * width) {
      own_in_chunk[first_target + i] = narrow(item_of(own_sources, i) - first);
    }
  }

 private:
  FARFOLD_STAGE void copy_input(int input, int begin, int end, int lane, int width) const {
    const int a_component = inputs / values.components;
    const int component = input / a_component;
    const int axis = input % a_component - 1;
    const auto read = [&](std::int64_t i) {
      const std::int64_t item = item_of(values.order, first + i);
      return axis < 0 ? values.charges.read(item, component)
                      : read_dipole(values, item, component, axis);
    };
    read_ahead(begin, end, lane, width, read, [&](std::int64_t i, double value) {
      charges[i * inputs + input] = random_signs && (scramble(first + i) & 1) != 0 ? -value : value;
    });
  }
};

struct PrepareLongSlices : PrepareSlices {
  static constexpr int lanes = row_block_threads;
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
    const auto read = [&](std::int64_t slice) { return partial[slice * length + row]; };
    read_ahead(0, slices, lane, width, read, [&](std::int64_t, double part) {
      sum += part;
      if (squares) norm.add(part);
    });
    sum = squares ? norm.of_row(width) : row_sum(sum, width);
    if (lane == 0) fields[row] = sum;
  }
};

struct CombineManySlices : CombineSlices {
  static constexpr int lanes = row_block_threads;
};

#ifndef __CUDACC__
inline void combine_slices(const Device& device, const CombineSlices& step, Stream stream) {
  if (step.slices <= CombineManySlices::lanes)
    return for_each_row(device, step.length, step, stream);
  for_each_row(device, step.length, CombineManySlices{step}, stream);
}
#endif

}  // namespace farfold::detail

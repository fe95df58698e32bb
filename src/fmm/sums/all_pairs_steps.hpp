#pragma once

// The steps of fmm/sums/all_pairs.cpp, for `for_each_row`.

#include <cstdint>

#include "core/point_array.hpp"
#include "farfold/p2p/job.hpp"
#include "fmm/arrays/scramble.hpp"
#include "m2l/norm.hpp"

namespace farfold::detail {

/// Makes a `DirectJob` of a chunk of the sources. A row is a source, a group and a target, as far
/// as there are any.
struct PrepareChunk {
  static constexpr int lanes = 1;

  PointArray sources;
  std::int64_t first, count;  ///< of the chunk
  Point* widened;             ///< null if the sources are in double
  double* signed_inputs;      ///< null, or inputs that take random signs
  int inputs;

  std::int64_t targets;
  std::int64_t blocks;  ///< of targets
  int block_size;
  std::int64_t slices;  ///< of the chunk
  SourceRun* runs;
  TargetGroup* groups;
  const std::int32_t* own_sources;
  std::int32_t* own_in_chunk;  ///< null without `exclude_self`

  FARFOLD_HOST_DEVICE void operator()(std::int64_t row, int /*lane*/, int /*width*/) const {
    const auto narrow = [](std::int64_t value) { return static_cast<std::int32_t>(value); };
    if (row < count && widened != nullptr) widened[row] = sources[first + row];
    for (int i = 0; row < count && signed_inputs != nullptr && i < inputs; ++i) {
      if ((scramble(first + row) & 1) != 0) signed_inputs[row * inputs + i] *= -1;
    }
    if (row < targets && own_in_chunk != nullptr) {
      own_in_chunk[row] = narrow((own_sources != nullptr ? own_sources[row] : row) - first);
    }
    if (row >= slices * blocks) return;
    const std::int64_t slice = row / blocks;
    const std::int64_t begin = row % blocks * block_size;
    const std::int64_t size = targets - begin < block_size ? targets - begin : block_size;
    groups[row] = {narrow(begin), narrow(size), narrow(slice), 1, narrow(slice * targets + begin)};
    if (begin != 0) return;
    runs[slice] = {narrow(count * slice / slices), narrow(count * (slice + 1) / slices)};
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

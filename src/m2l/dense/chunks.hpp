#pragma once

// A dense method sums a chunk of target boxes in scratch memory, and then stores the sums.

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "core/arithmetic.hpp"
#include "m2l/dense/steps.hpp"
#include "m2l/engine.hpp"
#include "m2l/for_each_row.hpp"

namespace farfold::detail {

/// Consecutive target boxes.
struct Chunk {
  std::int32_t first_box;
  std::int32_t boxes;
};

/// The target boxes of a run, cut into chunks of one size but for the last.
class Chunks {
 public:
  Chunks(const LevelRun& run, std::int32_t most_boxes)
      : first_box_(8 * run.target_begin),
        boxes_(8 * (run.target_end - run.target_begin)),
        size_(std::min(most_boxes, boxes_)) {}

  [[nodiscard]] std::int64_t count() const { return ceil_div(std::int64_t{boxes_}, size_); }
  [[nodiscard]] std::int32_t most_boxes() const { return size_; }

  [[nodiscard]] Chunk operator[](std::int64_t index) const {
    const auto skipped = static_cast<std::int32_t>(index * size_);
    return {first_box_ + skipped, std::min(size_, boxes_ - skipped)};
  }

 private:
  std::int32_t first_box_, boxes_, size_;
};

/// Values from one target's sums to the next, which keeps each aligned to 64 bytes.
constexpr int sum_pitch(int nodes) { return round_up(nodes, 16); }

template <class Sum>
constexpr std::size_t sum_bytes(std::int32_t boxes, int nodes) {
  return sizeof(Sum) * boxes * sum_pitch(nodes);
}

/// Scales a chunk's `sums`, [box][sum_pitch(nodes)], and stores them in the locals.
template <class Real, class Sum>
void store_sums(const LevelRun& run, Chunk chunk, int nodes, const Sum* sums,
                const Operands<Real>& operands, Stream stream) {
  StoreSums<Real, Sum> step{.lists = run.interactions.arrays(),
                            .first_box = chunk.first_box,
                            .pitch = sum_pitch(nodes),
                            .sums = sums,
                            .locals = operands.locals,
                            .overwrite = operands.overwrite,
                            .weights = {}};
  for (int level = run.first_level; level <= run.last_level; ++level) {
    step.weights[level] = run.factors[level] * operands.scale;
  }
  for_each_row(run.interactions.device(), chunk.boxes, step, stream);
}

}  // namespace farfold::detail

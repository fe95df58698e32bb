#pragma once

// A dense method sums a chunk of target boxes in scratch memory, and then stores the sums. It
// ignores `DenseOperators::factor`: a `LevelRun` brings its own.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "core/arithmetic.hpp"
#include "core/buffer.hpp"
#include "m2l/dense/steps.hpp"
#include "m2l/engine.hpp"
#include "m2l/for_each_row.hpp"

namespace farfold::detail {

/// Consecutive target boxes.
struct Chunk {
  std::int32_t first_box;
  std::int32_t boxes;
};

/// Values from one target's sums to the next, which keeps each aligned to 64 bytes.
constexpr int sum_pitch(int nodes) { return round_up(nodes, 16); }

template <class Sum>
constexpr std::size_t sum_bytes(std::int32_t boxes, int nodes) {
  return sizeof(Sum) * boxes * sum_pitch(nodes);
}

/// Scales a chunk's `sums`, [box][sum_pitch(nodes)], and stores them in the locals.
template <class Real, class Sum>
void store_sums(const LevelRun& run, Chunk chunk, const Sum* sums, const Operands<Real>& operands,
                Stream stream) {
  StoreSums<Real, Sum> step{.lists = run.interactions.arrays(),
                            .first_box = chunk.first_box,
                            .pitch = sum_pitch(operands.locals.length),
                            .sums = sums,
                            .locals = operands.locals,
                            .overwrite = operands.overwrite,
                            .weights = {}};
  for (int level = run.first_level; level <= run.last_level; ++level) {
    step.weights[level] = run.factors[level] * operands.scale;
  }
  for_each_row(run.interactions.device(), chunk.boxes, step, stream);
}

template <class Real, class Sum = Real>
class ChunkedPass : public Pass<Real> {
 public:
  [[nodiscard]] std::size_t scratch_bytes() const final { return sums_bytes_ + work_bytes_; }

  void run(const Operands<Real>& operands, std::byte* scratch, Stream stream) final {
    auto* const sums = reinterpret_cast<Sum*>(scratch);
    for (std::size_t index = 0; index < chunks_.size(); ++index) {
      fill_bytes(device(), sums, 0, sums_bytes_, stream);
      add_chunk(index, operands.multipoles, sums, scratch + sums_bytes_, stream);
      store_sums(run_, chunks_[index], sums, operands, stream);
    }
  }

 protected:
  /// The chunks have one size, but for the last.
  ChunkedPass(const LevelRun& run, std::int32_t most_boxes, int outputs) : run_(run) {
    const std::int64_t end = std::int64_t{8} * run.target_end;
    for (std::int64_t box = std::int64_t{8} * run.target_begin; box < end; box += most_boxes) {
      const auto first = static_cast<std::int32_t>(box);
      chunks_.push_back({first, std::min(most_boxes, 8 * run.target_end - first)});
    }
    sums_bytes_ = sum_bytes<Sum>(chunks_[0].boxes, outputs);
  }

  /// Adds a chunk's far field, without its factor, to `sums`. `work` has `work_bytes_`.
  virtual void add_chunk(std::size_t index, Expansions<const Real> multipoles, Sum* sums,
                         std::byte* work, Stream stream) = 0;

  [[nodiscard]] const Device& device() const { return run_.interactions.device(); }
  [[nodiscard]] InteractionArrays lists() const { return run_.interactions.arrays(); }

  LevelRun run_;
  std::vector<Chunk> chunks_;
  std::size_t sums_bytes_ = 0;  ///< all start as zeros
  std::size_t work_bytes_ = 0;
};

}  // namespace farfold::detail

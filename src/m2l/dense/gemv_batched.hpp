#pragma once

// Method::gemv_batched: for each chunk of targets, one batched gemv an offset. A target has at most
// one source at an offset, so the outputs of a call never overlap.

#include <array>
#include <utility>

#include "m2l/dense/blas.hpp"
#include "m2l/dense/chunked_pass.hpp"

namespace farfold::detail {

template <class Real>
class GemvBatchedPass final : public ChunkedPass<Real> {
 public:
  GemvBatchedPass(const DenseOperators<Real>& operators, Blas<Real>& blas, const LevelRun& run,
                  Stream stream)
      : ChunkedPass<Real>(run, run.interactions.device().is_cuda() ? cuda_boxes : cpu_boxes,
                          operators.local_size),
        operators_(operators),
        blas_(blas),
        starts_(this->device(), this->chunks_.size() * table_size(),
                "the batches of method gemv_batched") {
    const Device& device = this->device();
    std::vector<std::int32_t> table;
    for (std::size_t i = 0; i < this->chunks_.size(); ++i) {
      std::int32_t* on_device = starts_.data() + i * table_size();
      table.resize(tiles(i).count() * offset_count);
      const std::size_t bytes = table.size() * sizeof(std::int32_t);
      for_each_row(device, std::ssize(table), CountPairs{tiles(i), on_device}, stream);
      copy_bytes(device, table.data(), on_device, bytes, stream);
      add_batches(table);
      copy_bytes(device, on_device, table.data(), bytes, stream);
    }
    // A multipole after the sums stays zero.
    this->sums_bytes_ += sum_bytes<Real>(1, operators.multipole_size);
    this->work_bytes_ = 3 * sizeof(Real*) * most_pointers_;
  }

 private:
  /// Of a chunk. A GPU needs long batches, and the CPU sums that stay in cache.
  static constexpr std::int32_t cuda_boxes = 32768, cpu_boxes = 1024;
  /// The offsets whose pointer arrays one kernel fills. More would save launches and cost scratch.
  static constexpr int group_offsets = 79;
  static_assert(offset_count % group_offsets == 0);

  /// The place of one offset's pairs in the pointer arrays of its group.
  struct Batch {
    std::int32_t first, count;
  };

  [[nodiscard]] PairTiles tiles(std::size_t chunk) const {
    return {this->lists(), this->chunks_[chunk].first_box, this->chunks_[chunk].boxes};
  }

  [[nodiscard]] std::int64_t table_size() const { return tiles(0).count() * offset_count; }

  /// Turns the next chunk's counts of pairs, [tile][offset], into places in the pointer arrays.
  void add_batches(std::span<std::int32_t> table) {
    auto& batches = batches_.emplace_back();
    std::int32_t next = 0;
    for (int offset = 0; offset < offset_count; ++offset) {
      if (offset % group_offsets == 0) next = 0;
      const std::int32_t first = next;
      for (std::size_t i = offset; i < table.size(); i += offset_count) {
        next += std::exchange(table[i], next);
      }
      batches[offset] = {first, next - first};
      most_pointers_ = std::max(most_pointers_, next);
    }
  }

  /// `work` holds the three pointer arrays.
  void add_chunk(std::size_t chunk, Expansions<const Real> multipoles, Real* sums, std::byte* work,
                 Stream stream) override {
    const int inputs = operators_.multipole_size;
    const int outputs = operators_.local_size;
    const GemvShape shape({Layout::source_rows, inputs, outputs, outputs}, inputs, outputs);
    const std::size_t array_bytes = sizeof(Real*) * most_pointers_;
    for (int offset = 0; offset < offset_count; offset += group_offsets) {
      const PointAtPairs<Real> step{
          .tiles = tiles(chunk),
          .first_offset = offset,
          .offsets = group_offsets,
          .starts = starts_.data() + chunk * table_size(),
          .entries = std::int64_t{inputs} * outputs,
          .pitch = sum_pitch(outputs),
          .matrices = operators_.matrices.get(),
          .multipoles = multipoles,
          .zeros = sums + std::int64_t{this->chunks_[0].boxes} * sum_pitch(outputs),
          .sums = sums,
          .a = reinterpret_cast<const Real**>(work),
          .x = reinterpret_cast<const Real**>(work + array_bytes),
          .y = reinterpret_cast<Real**>(work + 2 * array_bytes)};
      for_each_row(this->device(), step.tiles.count() * group_offsets, step, stream);
      for (const auto [first, count] : std::span(batches_[chunk]).subspan(offset, group_offsets)) {
        if (count == 0) continue;
        blas_.gemv_batched(shape, {step.a + first, step.x + first, step.y + first, count}, stream);
      }
    }
  }

  const DenseOperators<Real>& operators_;
  Blas<Real>& blas_;
  Buffer<std::int32_t> starts_;                           ///< [chunk][tile][offset]
  std::vector<std::array<Batch, offset_count>> batches_;  ///< [chunk]
  std::int32_t most_pointers_ = 0;
};

}  // namespace farfold::detail

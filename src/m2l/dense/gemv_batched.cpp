// Method::gemv_batched: for each chunk of targets, one batched gemv an offset. A target has at most
// one source at an offset, so the outputs of a call never overlap.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "core/buffer.hpp"
#include "m2l/dense/chunks.hpp"
#include "m2l/dense/engines.hpp"

namespace farfold::detail {
namespace {

/// A GPU needs long batches, and the CPU sums that stay in cache.
constexpr std::int32_t cuda_chunk_boxes = 32768;
constexpr std::int32_t cpu_chunk_boxes = 1024;
/// The offsets whose pointer arrays one kernel fills. More would save launches and cost scratch.
constexpr int group_offsets = 79;
static_assert(offset_count % group_offsets == 0);

/// The place of one offset's pairs in the pointer arrays of its group.
struct Batch {
  std::int32_t first;
  std::int32_t count;
};
using Batches = std::array<Batch, offset_count>;

/// Turns counts of pairs, [tile][offset], into their places in the pointer arrays.
Batches counts_to_starts(std::span<std::int32_t> table) {
  Batches batches{};
  std::int32_t next = 0;
  for (int offset = 0; offset < offset_count; ++offset) {
    if (offset % group_offsets == 0) next = 0;
    const std::int32_t first = next;
    for (std::size_t i = offset; i < table.size(); i += offset_count) {
      next += std::exchange(table[i], next);
    }
    batches[offset] = {first, next - first};
  }
  return batches;
}

template <class Real>
class GemvBatchedPass final : public Pass<Real> {
 public:
  GemvBatchedPass(const Device& device, const DenseOperators<Real>& operators, Blas<Real>& blas,
                  const LevelRun& run, Stream stream)
      : operators_(operators),
        blas_(blas),
        run_(run),
        chunks_(run, device.is_cuda() ? cuda_chunk_boxes : cpu_chunk_boxes),
        starts_(device, chunks_.count() * table_size(), "the batches of method gemv_batched") {
    std::vector<std::int32_t> table;
    for (std::int64_t i = 0; i < chunks_.count(); ++i) {
      std::int32_t* on_device = starts_.data() + i * table_size();
      table.resize(tiles(i).count() * offset_count);
      const std::size_t bytes = table.size() * sizeof(std::int32_t);
      for_each_row(device, std::ssize(table), CountPairs{tiles(i), on_device}, stream);
      copy_bytes(device, table.data(), on_device, bytes, stream);
      batches_.push_back(counts_to_starts(table));
      copy_bytes(device, on_device, table.data(), bytes, stream);
      for (const auto [first, count] : batches_.back()) {
        most_pointers_ = std::max(most_pointers_, first + count);
      }
    }
  }

  [[nodiscard]] std::size_t scratch_bytes() const override {
    return sums_size() + 3 * sizeof(Real*) * most_pointers_;
  }

  void run(const Operands<Real>& operands, std::byte* scratch, Stream stream) override {
    auto* sums = reinterpret_cast<Real*>(scratch);
    for (std::int64_t i = 0; i < chunks_.count(); ++i) {
      fill_bytes(run_.interactions.device(), sums, 0, sums_size(), stream);
      for (int offset = 0; offset < offset_count; offset += group_offsets) {
        add_group(i, offset, operands.multipoles, scratch, stream);
      }
      store_sums(run_, chunks_[i], operators_.local_size, sums, operands, stream);
    }
  }

 private:
  [[nodiscard]] PairTiles tiles(std::int64_t chunk) const {
    return {run_.interactions.arrays(), chunks_[chunk].first_box, chunks_[chunk].boxes};
  }

  [[nodiscard]] std::int64_t table_size() const { return tiles(0).count() * offset_count; }

  /// With a multipole after them, which stays zero.
  [[nodiscard]] std::size_t sums_size() const {
    return sum_bytes<Real>(chunks_.most_boxes(), operators_.local_size) +
           sum_bytes<Real>(1, operators_.multipole_size);
  }

  /// `scratch` holds the chunk's sums, and then the three pointer arrays.
  void add_group(std::int64_t chunk, int first_offset, Expansions<const Real> multipoles,
                 std::byte* scratch, Stream stream) {
    const int inputs = operators_.multipole_size;
    const int outputs = operators_.local_size;
    auto* const sums = reinterpret_cast<Real*>(scratch);
    const auto pointers = [&](int array) {
      return scratch + sums_size() + sizeof(Real*) * most_pointers_ * array;
    };
    const PointAtPairs<Real> step{
        .tiles = tiles(chunk),
        .first_offset = first_offset,
        .offsets = group_offsets,
        .starts = starts_.data() + chunk * table_size(),
        .entries = std::int64_t{inputs} * outputs,
        .pitch = sum_pitch(outputs),
        .matrices = operators_.matrices.get(),
        .multipoles = multipoles,
        .zeros = sums + std::int64_t{chunks_.most_boxes()} * sum_pitch(outputs),
        .sums = sums,
        .a = reinterpret_cast<const Real**>(pointers(0)),
        .x = reinterpret_cast<const Real**>(pointers(1)),
        .y = reinterpret_cast<Real**>(pointers(2))};
    for_each_row(run_.interactions.device(), step.tiles.count() * group_offsets, step, stream);

    const GemvShape shape({Layout::source_rows, inputs, outputs, outputs}, inputs, outputs);
    for (const auto [first, count] :
         std::span(batches_[chunk]).subspan(first_offset, group_offsets)) {
      if (count == 0) continue;
      blas_.gemv_batched(shape, {step.a + first, step.x + first, step.y + first, count}, stream);
    }
  }

  const DenseOperators<Real>& operators_;
  Blas<Real>& blas_;
  LevelRun run_;
  Chunks chunks_;
  Buffer<std::int32_t> starts_;   ///< [chunk][tile][offset]
  std::vector<Batches> batches_;  ///< [chunk]
  std::int32_t most_pointers_ = 0;
};

template <class Real>
class GemvBatchedEngine final : public Engine<Real> {
 public:
  GemvBatchedEngine(Device device, DenseOperators<Real> operators, Blas<Real>& blas)
      : device_(std::move(device)), operators_(std::move(operators)), blas_(blas) {}

  [[nodiscard]] int rank() const override { return operators_.multipole_size; }

  [[nodiscard]] std::unique_ptr<Pass<Real>> bind(const LevelRun& run,
                                                 Stream stream) const override {
    return std::make_unique<GemvBatchedPass<Real>>(device_, operators_, blas_, run, stream);
  }

 private:
  Device device_;
  DenseOperators<Real> operators_;
  Blas<Real>& blas_;
};

}  // namespace

template <class Real>
std::unique_ptr<Engine<Real>> make_gemv_batched_engine(const Device& device,
                                                       const DenseOperators<Real>& operators,
                                                       Blas<Real>& blas) {
  return std::make_unique<GemvBatchedEngine<Real>>(device, operators, blas);
}

template std::unique_ptr<Engine<float>> make_gemv_batched_engine(const Device&,
                                                                 const DenseOperators<float>&,
                                                                 Blas<float>&);
template std::unique_ptr<Engine<double>> make_gemv_batched_engine(const Device&,
                                                                  const DenseOperators<double>&,
                                                                  Blas<double>&);

}  // namespace farfold::detail

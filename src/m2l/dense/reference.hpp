#pragma once

// Method::reference: plain loops over the dense operators, in double.

#include <Eigen/Core>

#include "m2l/dense/chunked_pass.hpp"

namespace farfold::detail {

/// Adds a chunk's far field, without its factor, to `sums`. All arrays are on the host.
template <class Real>
void add_reference_sums(const DenseOperators<double>& operators, const InteractionArrays& lists,
                        Expansions<const Real> multipoles, Chunk chunk, double* sums) noexcept {
  // Part of an expansion, on the stack.
  using Expansion = Eigen::Matrix<double, Eigen::Dynamic, 1, 0, max_order * max_order * max_order>;
  static constexpr std::int64_t most_values = Expansion::MaxRowsAtCompileTime;
  // A thread takes this many boxes through all offsets, so that it reuses each operator in cache.
  static constexpr std::int32_t tile_boxes = 32;
  const std::int64_t inputs = operators.multipole_size;
  const std::int64_t outputs = operators.local_size;
  const std::int64_t pitch = sum_pitch(operators.local_size);
#pragma omp parallel for schedule(dynamic)
  for (std::int32_t tile = 0; tile < chunk.boxes; tile += tile_boxes) {
    for (int offset = 0; offset < offset_count; ++offset) {
      // Read by columns, [source node][target node] has a row a target node.
      const Eigen::Map<const Eigen::MatrixXd> matrix(
          operators.matrices.get() + offset * inputs * outputs, outputs, inputs);
      for (std::int32_t place = tile; place < chunk.boxes && place - tile < tile_boxes; ++place) {
        const std::int32_t source = lists.source_box(chunk.first_box + place, offset);
        const Real* const given = source < 0 ? nullptr : multipoles[lists.source_cells[source]];
        for (std::int64_t first = 0; given != nullptr && first < inputs; first += most_values) {
          const std::int64_t count = std::min(most_values, inputs - first);
          const Expansion multipole =
              Eigen::Map<const Eigen::VectorX<Real>>(given + first, count).template cast<double>();
          Eigen::Map<Eigen::VectorXd>(sums + place * pitch, outputs).noalias() +=
              matrix.middleCols(first, count) * multipole;
        }
      }
    }
  }
}

template <class Real>
class ReferencePass final : public ChunkedPass<Real, double> {
 public:
  ReferencePass(const DenseOperators<double>& operators, const LevelRun& run)
      : ChunkedPass<Real, double>(run, chunk_boxes, operators.local_size), operators_(operators) {}

 private:
  static constexpr std::int32_t chunk_boxes = 4096;

  void add_chunk(std::size_t index, Expansions<const Real> multipoles, double* sums,
                 std::byte* /*work*/, Stream /*stream*/) override {
    add_reference_sums(operators_, this->lists(), multipoles, this->chunks_[index], sums);
  }

  const DenseOperators<double>& operators_;
};

}  // namespace farfold::detail

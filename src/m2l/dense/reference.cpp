// Method::reference: plain loops over the dense operators, in double.

#include "m2l/dense/reference.hpp"

#include <Eigen/Core>
#include <algorithm>
#include <utility>

#include "m2l/dense/engines.hpp"

namespace farfold::detail {
namespace {

constexpr std::int32_t chunk_boxes = 4096;
/// A thread takes this many boxes through all offsets, so that it reuses each operator in cache.
constexpr std::int32_t tile_boxes = 32;

/// Part of an expansion, on the stack.
using Expansion = Eigen::Matrix<double, Eigen::Dynamic, 1, 0, max_order * max_order * max_order>;
constexpr std::int64_t most_values = Expansion::MaxRowsAtCompileTime;

template <class Real>
void sum_tile(const DenseOperators<double>& operators, const InteractionArrays& lists,
              const HostMultipoles<Real>& multipoles, Chunk tile, double* sums) {
  const std::int64_t inputs = operators.multipole_size;
  const std::int64_t outputs = operators.local_size;
  const std::int64_t pitch = sum_pitch(operators.local_size);
  std::fill_n(sums, tile.boxes * pitch, 0.0);
  for (int offset = 0; offset < offset_count; ++offset) {
    // Read by columns, [source node][target node] has a row a target node.
    const Eigen::Map<const Eigen::MatrixXd> matrix(
        operators.matrices.get() + offset * inputs * outputs, outputs, inputs);
    for (std::int32_t place = 0; place < tile.boxes; ++place) {
      const std::int32_t source = lists.source_box(tile.first_box + place, offset);
      if (source < 0) continue;
      const std::int64_t row =
          multipoles.first_box < 0 ? lists.source_cells[source] : source - multipoles.first_box;
      const Real* const given = multipoles.values[row];
      if (given == nullptr) continue;
      for (std::int64_t first = 0; first < inputs; first += most_values) {
        const std::int64_t count = std::min(most_values, inputs - first);
        const Expansion multipole =
            Eigen::Map<const Eigen::VectorX<Real>>(given + first, count).template cast<double>();
        Eigen::Map<Eigen::VectorXd>(sums + place * pitch, outputs).noalias() +=
            matrix.middleCols(first, count) * multipole;
      }
    }
  }
}

template <class Real>
class ReferencePass final : public Pass<Real> {
 public:
  ReferencePass(const DenseOperators<double>& operators, const LevelRun& run)
      : operators_(operators), run_(run), chunks_(run, chunk_boxes) {}

  [[nodiscard]] std::size_t scratch_bytes() const override {
    return sum_bytes<double>(chunks_.most_boxes(), operators_.local_size);
  }

  void run(const Operands<Real>& operands, std::byte* scratch, Stream stream) override {
    auto* sums = reinterpret_cast<double*>(scratch);
    for (std::int64_t i = 0; i < chunks_.count(); ++i) {
      reference_sums<Real>(operators_, run_.interactions.arrays(), {operands.multipoles},
                           chunks_[i], sums);
      store_sums(run_, chunks_[i], operators_.local_size, sums, operands, stream);
    }
  }

 private:
  const DenseOperators<double>& operators_;
  LevelRun run_;
  Chunks chunks_;
};

template <class Real>
class ReferenceEngine final : public Engine<Real> {
 public:
  explicit ReferenceEngine(DenseOperators<double> operators) : operators_(std::move(operators)) {}

  [[nodiscard]] int rank() const override { return operators_.multipole_size; }

  [[nodiscard]] std::unique_ptr<Pass<Real>> bind(const LevelRun& run,
                                                 [[maybe_unused]] Stream stream) const override {
#if FARFOLD_WITH_CUDA
    if (run.interactions.device().is_cuda()) {
      return make_staged_reference_pass<Real>(operators_, run, stream);
    }
#endif
    return std::make_unique<ReferencePass<Real>>(operators_, run);
  }

 private:
  DenseOperators<double> operators_;
};

}  // namespace

template <class Real>
void reference_sums(const DenseOperators<double>& operators, const InteractionArrays& lists,
                    const HostMultipoles<Real>& multipoles, Chunk chunk, double* sums) noexcept {
  const std::int64_t pitch = sum_pitch(operators.local_size);
#pragma omp parallel for schedule(dynamic)
  for (std::int64_t place = 0; place < chunk.boxes; place += tile_boxes) {
    const auto skipped = static_cast<std::int32_t>(place);
    const Chunk tile{chunk.first_box + skipped, std::min(tile_boxes, chunk.boxes - skipped)};
    sum_tile(operators, lists, multipoles, tile, sums + place * pitch);
  }
}

template <class Real>
std::unique_ptr<Engine<Real>> make_reference_engine(const DenseOperators<double>& operators) {
  return std::make_unique<ReferenceEngine<Real>>(operators);
}

template void reference_sums(const DenseOperators<double>&, const InteractionArrays&,
                             const HostMultipoles<float>&, Chunk, double*) noexcept;
template void reference_sums(const DenseOperators<double>&, const InteractionArrays&,
                             const HostMultipoles<double>&, Chunk, double*) noexcept;
template std::unique_ptr<Engine<float>> make_reference_engine(const DenseOperators<double>&);
template std::unique_ptr<Engine<double>> make_reference_engine(const DenseOperators<double>&);

}  // namespace farfold::detail

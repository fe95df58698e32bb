// `Method::folded` and `Method::gemm` on CUDA: compress the sources, multiply, expand the targets.

#include <algorithm>

#include "core/arithmetic.hpp"
#include "core/nvtx_range.hpp"
#include "cuda/basis.hpp"
#include "cuda/product.hpp"
#include "m2l/cuda/device_operators.hpp"

namespace farfold::detail {
namespace gpu {
namespace {

/// The fewest target families that are worth a round of launches of their own.
constexpr std::int64_t least_batch = 4096;

/// How `SplitModes` lie in scratch memory.
template <class Real>
struct ScratchLayout {
  ModeSplit split;
  bool folded;

  [[nodiscard]] std::int64_t lead_bytes() const { return 8 * sizeof(Real) * split.lead; }
  [[nodiscard]] std::int64_t tail_bytes() const { return 8 * sizeof(Half) * split.tail; }
  [[nodiscard]] std::int64_t row_bytes() const {
    const std::int64_t exponents = split.tail == 0 ? 0 : folded ? 1 : 8;
    return lead_bytes() + tail_bytes() + exponents * std::int64_t{sizeof(std::int16_t)};
  }
  [[nodiscard]] std::int64_t bytes(std::int32_t rows) const {
    return round_up(rows * row_bytes(), 256);
  }

  [[nodiscard]] SplitModes<Real> at(std::byte* memory, std::int32_t rows) const {
    std::byte* const tail = memory + rows * lead_bytes();
    return {{reinterpret_cast<Real*>(memory), split.lead / chunk_size<Real>, rows},
            {reinterpret_cast<Half*>(tail), split.tail / chunk_size<Half>, rows},
            reinterpret_cast<std::int16_t*>(tail + rows * tail_bytes())};
  }
};

template <class Real>
class CompressedPass final : public Pass<Real> {
 public:
  CompressedPass(const DeviceOperators<Real>& operators, const LevelRun& run)
      : operators_(operators),
        run_(run),
        lists_(run.lean_arrays()),
        layout_{operators.split, operators.folded},
        source_rows_(run.source_end - run.source_begin + 1),
        batch_(choose_batch()) {}

  [[nodiscard]] std::size_t scratch_bytes() const override {
    return layout_.bytes(source_rows_) + layout_.bytes(batch_);
  }

  void run(const Operands<Real>& operands, std::byte* scratch, Stream stream) override {
    const SplitModes<Real> sources = layout_.at(scratch, source_rows_);
    compress_sources(operands.multipoles, sources, stream);
    for (std::int32_t first = run_.target_begin; first < run_.target_end; first += batch_) {
      const SplitModes<Real> targets = layout_.at(scratch + layout_.bytes(source_rows_),
                                                  std::min(batch_, run_.target_end - first));
      multiply(&SplitModes<Real>::lead, operators_.matrices.lead, operators_.matrices.lead_stream,
               sources, targets, first, stream);
      multiply(&SplitModes<Real>::tail, operators_.matrices.tail, operators_.matrices.tail_stream,
               sources, targets, first, stream);
      expand_batch(targets, first, operands, stream);
    }
  }

 private:
  /// Whether a launch may start before the one ahead of it has ended.
  [[nodiscard]] bool overlaps() const { return operators_.matrices.streams; }

  /// All targets at once, unless scratch memory would then outgrow the multipoles.
  [[nodiscard]] std::int32_t choose_batch() const {
    const std::int64_t targets = run_.target_end - run_.target_begin;
    const std::int64_t multipoles =
        std::int64_t{source_rows_ - 1} * 8 * operators_.values * sizeof(Real);
    const std::int64_t room = (multipoles - layout_.bytes(source_rows_ + 1)) / layout_.row_bytes();
    return static_cast<std::int32_t>(
        ceil_div(targets, ceil_div(targets, std::max(room, least_batch))));
  }

  void compress_sources(Expansions<const Real> multipoles, const SplitModes<Real>& sources,
                        Stream stream) const {
    const NvtxRange range("m2l: compress");
    const Compression<Real> compression = {
        multipoles, lists_.source_cells + 8 * std::int64_t{run_.source_begin}, sources,
        operators_.matrices.headroom, overlaps()};
    for (const auto& panel : operators_.source_basis.panels) compress(panel, compression, stream);
  }

  template <class T>
  void multiply(Modes<T> SplitModes<Real>::* part, const Buffer<Weights<T>>& weights,
                const Buffer<Weights<T>>& streamed, const SplitModes<Real>& sources,
                const SplitModes<Real>& targets, std::int32_t first_target, Stream stream) const {
    if (weights.size() == 0) return;
    const NvtxRange range("m2l: products");
    Overlap overlap = is_half<T> && layout_.split.lead != 0 ? Overlap::whole : Overlap::start;
    if (!overlaps()) overlap = Overlap::none;
    const Product<T> product = {.lists = lists_,
                                .first_source = run_.source_begin,
                                .first_target = first_target,
                                .sources = sources.*part,
                                .targets = targets.*part,
                                .weights = weights.data(),
                                .stream = streamed.data(),
                                .overlap = overlap,
                                .source_exponents = sources.exponents,
                                .target_exponents = targets.exponents,
                                .target_scale = operators_.matrices.target_scale};
    if (operators_.folded) {
      multiply_folded(product, stream);
    } else {
      multiply_listed(product, stream);
    }
  }

  void expand_batch(const SplitModes<Real>& targets, std::int32_t first_target,
                    const Operands<Real>& operands, Stream stream) const {
    const NvtxRange range("m2l: expand");
    Expansion<Real> expansion = {.modes = targets,
                                 .tail_scale = operators_.matrices.tail_scale,
                                 .cells = lists_.target_cells + 8 * std::int64_t{first_target},
                                 .levels = lists_.levels + first_target,
                                 .factors = {},
                                 .scale = operands.scale,
                                 .locals = operands.locals,
                                 .overwrite = operands.overwrite,
                                 .early = overlaps()};
    std::ranges::copy(run_.factors, expansion.factors);
    for (const auto& panel : operators_.target_basis.panels) {
      expand(panel, expansion, stream);
      expansion.overwrite = false;
    }
  }

  const DeviceOperators<Real>& operators_;
  LevelRun run_;
  InteractionArrays lists_;
  ScratchLayout<Real> layout_;
  std::int32_t source_rows_;
  std::int32_t batch_;
};

}  // namespace
}  // namespace gpu

template <class Real>
Engine<Real> make_cuda_compressed_engine(const CompressedRequest& request) {
  const DeviceScope scope(request.device);
  const auto operators = std::make_shared<const gpu::DeviceOperators<Real>>(request);
  return {std::min(operators->split.modes(), request.set->modes),
          std::min(operators->split.lead, request.set->modes),
          [operators](const LevelRun& run, Stream) {
            return std::make_unique<gpu::CompressedPass<Real>>(*operators, run);
          }};
}

template Engine<float> make_cuda_compressed_engine(const CompressedRequest&);
template Engine<double> make_cuda_compressed_engine(const CompressedRequest&);

}  // namespace farfold::detail

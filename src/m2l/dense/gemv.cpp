// Method::gemv: for each target, one gemv of its octant's stacked operator and its 216 slots.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "core/buffer.hpp"
#include "m2l/dense/chunks.hpp"
#include "m2l/dense/engines.hpp"

namespace farfold::detail {
namespace {

constexpr std::int32_t chunk_boxes = 128;

/// A listed pair beyond its target's slots. Its operator is in the stack of another octant.
struct OutlyingPair {
  std::int32_t target_box;
  std::int32_t source_box;
  int octant;
  int slot;
};

/// An octant whose slots reach `d`: `own`, if they do.
int octant_reaching(Offset d, int own) {
  // Along an axis, an even cell reaches from -2 to 3, and an odd one from -3 to 2.
  const auto bit = [own](int step, int axis) {
    return step == -3 ? axis : step == 3 ? 0 : own & axis;
  };
  return bit(d.x, 4) | bit(d.y, 2) | bit(d.z, 1);
}

int slot_at(Offset d, int octant) {
  const Offset first = slot_offset(octant, 0);
  return 36 * (d.x - first.x) + 6 * (d.y - first.y) + d.z - first.z;
}

/// The operators as [octant][target node][slot][source node].
template <class Real>
struct Stacks {
  int inputs, outputs;
  Buffer<Real> values;

  [[nodiscard]] std::int64_t row_length() const { return std::int64_t{slot_count} * inputs; }

  [[nodiscard]] const Real* at(int octant, int slot = 0) const {
    return values.data() + octant * outputs * row_length() + slot * inputs;
  }

  /// The shape of a product with some consecutive slots of one stack.
  [[nodiscard]] GemvShape shape(int slots) const {
    return {{Layout::target_rows, outputs, slots * inputs, row_length()}, slots * inputs, outputs};
  }
};

template <class Real>
class GemvPass final : public Pass<Real> {
 public:
  GemvPass(const Stacks<Real>& stacks, Blas<Real>& blas, const LevelRun& run, Stream stream)
      : stacks_(stacks), blas_(blas), run_(run), chunks_(run, chunk_boxes) {
    // The host makes the calls, so it must know the lists.
    const Interactions on_host = run.interactions.to(Device::cpu(), stream);
    const InteractionArrays lists = on_host.arrays();
    for (std::int32_t box = 8 * run.target_begin; box < 8 * run.target_end; ++box) {
      const bool exists = lists.target_cells[box] >= 0;
      active_.push_back(exists && run.factors[lists.levels[box >> 3]] != 0);
      if (active_.back() && lists.listed != nullptr) find_outlying_pairs(lists, box);
    }
    products_.reserve(chunks_.most_boxes());
  }

  [[nodiscard]] std::size_t scratch_bytes() const override {
    return sums_size() + sizeof(Real) * chunks_.most_boxes() * stacks_.row_length();
  }

  void run(const Operands<Real>& operands, std::byte* scratch, Stream stream) override {
    const Device& device = run_.interactions.device();
    auto* sums = reinterpret_cast<Real*>(scratch);
    auto* slots = reinterpret_cast<Real*>(scratch + sums_size());
    for (std::int64_t i = 0; i < chunks_.count(); ++i) {
      const Chunk chunk = chunks_[i];
      const GatherSlots<Real> gather{run_.interactions.arrays(), chunk.first_box,
                                     operands.multipoles, slots};
      for_each_row(device, chunk.boxes * slot_count, gather, stream);
      fill_bytes(device, sums, 0, sums_size(), stream);
      add_slots(chunk, slots, sums, stream);
      add_outlying_pairs(chunk, operands.multipoles, slots, sums, stream);
      store_sums(run_, chunk, stacks_.outputs, sums, operands, stream);
    }
  }

 private:
  [[nodiscard]] std::size_t sums_size() const {
    return sum_bytes<Real>(chunks_.most_boxes(), stacks_.outputs);
  }

  void find_outlying_pairs(const InteractionArrays& lists, std::int32_t box) {
    for (int offset = 0; offset < offset_count; ++offset) {
      const std::int32_t source = lists.source_box(box, offset);
      if (source < 0) continue;
      const Offset d = offset_at(offset);
      const int octant = octant_reaching(d, box & 7);
      if (octant == (box & 7)) continue;
      outlying_.push_back({box, source, octant, slot_at(d, octant)});
    }
  }

  /// Goes octant by octant, so that a stack is reused while it is in cache.
  void add_slots(Chunk chunk, const Real* slots, Real* sums, Stream stream) {
    products_.clear();
    for (int octant = 0; octant < 8; ++octant) {
      for (std::int32_t place = octant; place < chunk.boxes; place += 8) {
        if (!active_[chunk.first_box - 8 * run_.target_begin + place]) continue;
        products_.push_back({stacks_.at(octant), slots + place * stacks_.row_length(),
                             sums + place * sum_pitch(stacks_.outputs)});
      }
    }
    blas_.gemv(stacks_.shape(slot_count), products_, stream);
  }

  void add_outlying_pairs(Chunk chunk, Expansions<const Real> multipoles, Real* slot, Real* sums,
                          Stream stream) {
    const auto from = [&](std::int32_t box) {
      return std::ranges::lower_bound(outlying_, box, {}, &OutlyingPair::target_box);
    };
    for (const OutlyingPair& pair :
         std::span(from(chunk.first_box), from(chunk.first_box + chunk.boxes))) {
      const std::int32_t* const cell = run_.interactions.arrays().source_cells + pair.source_box;
      for_each_row(run_.interactions.device(), 1, GatherBoxes<Real>{cell, multipoles, slot},
                   stream);
      const Product<Real> product{
          stacks_.at(pair.octant, pair.slot), slot,
          sums + (pair.target_box - chunk.first_box) * sum_pitch(stacks_.outputs)};
      blas_.gemv(stacks_.shape(1), {&product, 1}, stream);
    }
  }

  const Stacks<Real>& stacks_;
  Blas<Real>& blas_;
  LevelRun run_;
  Chunks chunks_;
  /// [box of the run]: whether it holds a target on a level with pairs.
  std::vector<bool> active_;
  /// By rising target box.
  std::vector<OutlyingPair> outlying_;
  /// One chunk's calls, reserved so that `run` does not allocate.
  std::vector<Product<Real>> products_;
};

template <class Real>
class GemvEngine final : public Engine<Real> {
 public:
  GemvEngine(const Device& device, const DenseOperators<Real>& operators, Blas<Real>& blas,
             Stream stream)
      : stacks_{operators.multipole_size, operators.local_size,
                Buffer<Real>(
                    device,
                    std::size_t{8} * slot_count * operators.multipole_size * operators.local_size,
                    "the stacked operators of method gemv")},
        blas_(blas) {
    const StackOperators<Real> stack{operators.matrices.get(), stacks_.inputs, stacks_.outputs,
                                     stacks_.values.data()};
    for_each_row(device, 8 * slot_count, stack, stream);
    synchronize(device, stream);
  }

  [[nodiscard]] int rank() const override { return stacks_.inputs; }

  [[nodiscard]] std::unique_ptr<Pass<Real>> bind(const LevelRun& run,
                                                 Stream stream) const override {
    return std::make_unique<GemvPass<Real>>(stacks_, blas_, run, stream);
  }

 private:
  Stacks<Real> stacks_;
  Blas<Real>& blas_;
};

}  // namespace

template <class Real>
std::unique_ptr<Engine<Real>> make_gemv_engine(const Device& device,
                                               const DenseOperators<Real>& operators,
                                               Blas<Real>& blas, Stream stream) {
  return std::make_unique<GemvEngine<Real>>(device, operators, blas, stream);
}

template std::unique_ptr<Engine<float>> make_gemv_engine(const Device&,
                                                         const DenseOperators<float>&, Blas<float>&,
                                                         Stream);
template std::unique_ptr<Engine<double>> make_gemv_engine(const Device&,
                                                          const DenseOperators<double>&,
                                                          Blas<double>&, Stream);

}  // namespace farfold::detail

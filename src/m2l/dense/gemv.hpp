#pragma once

// Method::gemv: for each target, one gemv of its octant's stacked operator and its 216 slots.

#include "m2l/dense/blas.hpp"
#include "m2l/dense/chunked_pass.hpp"

namespace farfold::detail {

/// A listed pair beyond its target's slots. Its operator is in the stack of another octant.
struct OutlyingPair {
  std::int32_t target_box;
  std::int32_t source_box;
  int octant;
  int slot;
};

/// An octant whose slots reach `d`: `own`, if they do.
inline int octant_reaching(Offset d, int own) {
  // Along an axis, an even cell reaches from -2 to 3, and an odd one from -3 to 2.
  const auto bit = [own](int step, int axis) {
    return step == -3 ? axis : step == 3 ? 0 : own & axis;
  };
  return bit(d.x, 4) | bit(d.y, 2) | bit(d.z, 1);
}

inline int slot_at(Offset d, int octant) {
  const Offset first = slot_offset(octant, 0);
  return 36 * (d.x - first.x) + 6 * (d.y - first.y) + d.z - first.z;
}

/// The operators as [octant][target node][slot][source node].
template <class Real>
struct Stacks {
  /// Waits for `stream`.
  Stacks(const Device& device, const DenseOperators<Real>& operators, Stream stream)
      : inputs(operators.multipole_size),
        outputs(operators.local_size),
        values(device, 8 * outputs * row_length(), "the stacked operators of method gemv") {
    const StackOperators<Real> stack{operators.matrices.get(), inputs, outputs, values.data()};
    for_each_row(device, 8 * slot_count, stack, stream);
    synchronize(device, stream);
  }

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
class GemvPass final : public ChunkedPass<Real> {
 public:
  GemvPass(const Stacks<Real>& stacks, Blas<Real>& blas, const LevelRun& run, Stream stream)
      : ChunkedPass<Real>(run, chunk_boxes, stacks.outputs), stacks_(stacks), blas_(blas) {
    // The host makes the calls, so it must know the lists.
    const Interactions on_host = run.interactions.to(Device::cpu(), stream);
    const InteractionArrays lists = on_host.arrays();
    for (std::int32_t box = 8 * run.target_begin; box < 8 * run.target_end; ++box) {
      const bool exists = lists.target_cells[box] >= 0;
      active_.push_back(exists && run.factors[lists.levels[box >> 3]] != 0);
      if (active_.back() && lists.listed != nullptr) find_outlying_pairs(lists, box);
    }
    products_.reserve(chunk_boxes);
    this->work_bytes_ = sizeof(Real) * this->chunks_[0].boxes * stacks.row_length();
  }

 private:
  static constexpr std::int32_t chunk_boxes = 128;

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

  void add_chunk(std::size_t index, Expansions<const Real> multipoles, Real* sums, std::byte* work,
                 Stream stream) override {
    const auto [first_box, boxes] = this->chunks_[index];
    const int pitch = sum_pitch(stacks_.outputs);
    auto* const slots = reinterpret_cast<Real*>(work);
    for_each_row(this->device(), boxes * slot_count,
                 GatherSlots<Real>{this->lists(), first_box, multipoles, slots}, stream);
    // Octant by octant, so that a stack is reused while it is in cache.
    products_.clear();
    for (int octant = 0; octant < 8; ++octant) {
      for (std::int32_t place = octant; place < boxes; place += 8) {
        if (!active_[index * chunk_boxes + place]) continue;
        products_.push_back(
            {stacks_.at(octant), slots + place * stacks_.row_length(), sums + place * pitch});
      }
    }
    blas_.gemv(stacks_.shape(slot_count), products_, stream);

    const auto from = [&](std::int32_t box) {
      return std::ranges::lower_bound(outlying_, box, {}, &OutlyingPair::target_box);
    };
    for (const OutlyingPair& pair : std::span(from(first_box), from(first_box + boxes))) {
      const std::int32_t* const cell = this->lists().source_cells + pair.source_box;
      for_each_row(this->device(), 1, GatherBoxes<Real>{cell, multipoles, slots}, stream);
      const Gemv<Real> product{stacks_.at(pair.octant, pair.slot), slots,
                               sums + (pair.target_box - first_box) * pitch};
      blas_.gemv(stacks_.shape(1), {&product, 1}, stream);
    }
  }

  const Stacks<Real>& stacks_;
  Blas<Real>& blas_;
  /// [box of the run]: whether it holds a target on a level with pairs.
  std::vector<bool> active_;
  /// By rising target box.
  std::vector<OutlyingPair> outlying_;
  /// One chunk's calls, reserved so that `run` does not allocate.
  std::vector<Gemv<Real>> products_;
};

}  // namespace farfold::detail

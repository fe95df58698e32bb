#pragma once

#include <memory>
#include <optional>

#include "m2l/check.hpp"
#include "m2l/plan_state.hpp"
#include "m2l/schedule.hpp"

namespace farfold::detail {

/// M2L or its transpose, bound to one `Interactions`. `engines`, or a copy, must outlive it.
template <class Real>
class BoundProduct {
 public:
  /// `interactions` are on the engines' device, and already reversed for the transpose. The device
  /// is current, here and below. Waits for `stream`. It takes over the scratch of a `replaced`
  /// product, if that suits.
  BoundProduct(const Interactions& interactions, EngineCache<Real>& engines, Sense sense,
               Stream stream, const BoundProduct* replaced = nullptr)
      : interactions_(interactions),
        sense_(sense),
        schedule_(make_schedule(interactions, engines, sense, stream)) {
    const Device& device = engines.device();
    const std::size_t bytes = schedule_.scratch_bytes;
    if (replaced != nullptr && bytes <= replaced->scratch_bytes() &&
        replaced->scratch_bytes() <= bytes + bytes / 8) {
      scratch_ = replaced->scratch_;
    } else {
      scratch_ = std::make_shared<Buffer<std::byte>>(device, bytes, "the plan's scratch");
    }
    if (engines.stages_arrays()) {
      host_arrays_.emplace(device, interactions.source_count(), interactions.target_count(),
                           engines.reals(sense, Side::source), engines.reals(sense, Side::target));
    }
    // An `apply` of the plan that this one replaces may still be running.
    synchronize(device, stream);
  }

  void run(const RightHandSides<Real>& vectors, Stream stream) {
    const auto work = [&](const Operands<Real>& rhs) { multiply(rhs, stream); };
    if (host_arrays_) return host_arrays_->run(vectors.count, vectors, work, stream);
    for (std::int64_t rhs = 0; rhs < vectors.count; ++rhs) work(vectors(rhs));
  }

  /// Multiplies, and judges the result. It writes the caller's locals only if `tries_in_place`.
  Verdict trial(const RightHandSides<Real>& vectors, EngineCache<Real>& engines, Stream stream) {
    TrialLocals<Real> locals(engines.device(), interactions_.target_count(), host_arrays_);
    Verdict verdict;
    for (std::int64_t rhs = 0; rhs < vectors.count; ++rhs) {
      const Operands<Real> operands =
          tries_in_place(vectors) ? vectors(rhs) : locals.redirect(vectors(rhs), stream);
      multiply(operands, stream);
      verdict.include(judge(engines.goal(), [&](int samples) {
        return measure_product(interactions_, engines, sense_, operands, samples, stream);
      }));
    }
    return verdict;
  }

  [[nodiscard]] bool tries_in_place(const RightHandSides<Real>& vectors) const {
    return vectors.first.overwrite && !host_arrays_;
  }

  [[nodiscard]] const Interactions& interactions() const noexcept { return interactions_; }
  [[nodiscard]] std::span<const LevelReport> levels() const noexcept { return schedule_.reports; }
  [[nodiscard]] std::size_t scratch_bytes() const noexcept { return scratch_->bytes(); }

 private:
  void multiply(const Operands<Real>& operands, Stream stream) {
    for (const auto& pass : schedule_.passes) pass->run(operands, scratch_->data(), stream);
  }

  Interactions interactions_;
  Sense sense_;
  Schedule<Real> schedule_;
  std::shared_ptr<Buffer<std::byte>> scratch_;
  std::optional<HostArrays<Real>> host_arrays_;
};

}  // namespace farfold::detail

#pragma once

#include <cmath>
#include <cstdint>
#include <memory>
#include <optional>
#include <type_traits>

#include "core/buffer.hpp"
#include "core/fail.hpp"
#include "m2l/arguments.hpp"
#include "m2l/host_arrays.hpp"
#include "m2l/schedule.hpp"

namespace farfold::detail {

template <std::floating_point T>
Expansions<T> expansions_at(T* values, int length) {
  return {values, length};
}

template <class T>
Expansions<T> expansions_at(T* const* table, int length) {
  return {nullptr, length, table};
}

/// The checked arguments of an `apply`.
template <class Real>
struct RightHandSides {
  std::int64_t count;
  Operands<Real> first;
  std::int64_t input_step, output_step;  ///< in values, or in pointers

  Operands<Real> operator()(std::int64_t rhs) const {
    Operands<Real> operands = first;
    advance(operands.multipoles, rhs * input_step);
    advance(operands.locals, rhs * output_step);
    return operands;
  }

 private:
  static void advance(auto& expansions, std::int64_t steps) {
    if (expansions.table != nullptr) {
      expansions.table += steps;
    } else {
      expansions.first += steps;
    }
  }
};

inline void check_scale(double scale) {
  if (std::isfinite(scale)) return;
  fail(ErrorCode::invalid_argument, "scale is ", scale, ", but must be finite");
}

/// M2L or its transpose, bound to one `Interactions`. `engines`, or a copy, must outlive it.
template <class Real>
class BoundProduct {
 public:
  /// `interactions` are on the engines' device, which is current, and already reversed for the
  /// transpose. Waits for `stream`. It takes over the scratch of a `replaced` product, if that
  /// suits.
  BoundProduct(const Interactions& interactions, EngineCache<Real>& engines, Sense sense,
               Stream stream, const BoundProduct* replaced = nullptr);

  /// For arrays of values, or tables of pointers.
  template <class Input, class Output>
  [[nodiscard]] RightHandSides<Real> read(ArrayView<Input> inputs, ArrayView<Output> outputs,
                                          M2LApplyOptions options) const {
    constexpr bool tables = std::is_pointer_v<Output>;
    const bool forward = sense_ == Sense::forward;
    const ExpansionArray input(forward ? "multipoles" : "at_targets", inputs,
                               interactions_.source_count(), tables ? 1 : input_size_);
    const ExpansionArray output(forward ? "locals" : "at_sources", outputs,
                                interactions_.target_count(), tables ? 1 : output_size_);
    const std::int64_t count = check_arrays(host_arrays_ ? Device::cpu() : device_, input, output);
    check_scale(options.scale);
    return {count,
            {expansions_at(inputs.data(), input_size_), expansions_at(outputs.data(), output_size_),
             options.scale, options.overwrite},
            input.step(),
            output.step()};
  }

  /// The device is current, here and below.
  void run(const RightHandSides<Real>& vectors, Stream stream);

  /// Multiplies, and judges the result. It writes the caller's locals only if `tries_in_place`.
  Verdict trial(const RightHandSides<Real>& vectors, EngineCache<Real>& engines, Stream stream);
  [[nodiscard]] bool tries_in_place(const RightHandSides<Real>& vectors) const {
    return vectors.first.overwrite && !host_arrays_;
  }

  [[nodiscard]] const Interactions& interactions() const noexcept { return interactions_; }
  [[nodiscard]] std::span<const LevelReport> levels() const noexcept { return schedule_.reports; }
  [[nodiscard]] std::size_t scratch_bytes() const noexcept { return scratch_->bytes(); }

 private:
  void multiply(const Operands<Real>& operands, Stream stream);

  Device device_;
  Interactions interactions_;
  Sense sense_;
  int input_size_, output_size_;  ///< reals an expansion
  Schedule<Real> schedule_;
  std::shared_ptr<Buffer<std::byte>> scratch_;
  std::optional<HostArrays<Real>> host_arrays_;
};

}  // namespace farfold::detail

#pragma once

// What the plans of `M2L` and `DistributedM2L` share: reading a call, and refining after it.

#include <array>
#include <cmath>
#include <memory>
#include <optional>
#include <type_traits>

#include "core/fail.hpp"
#include "m2l/arguments.hpp"
#include "m2l/engine_cache.hpp"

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

/// For arrays of values, or tables of pointers, with that many cells.
template <class Real, class Input, class Output>
RightHandSides<Real> read_call(const EngineCache<Real>& engines, Sense sense,
                               ArrayView<Input> inputs, std::int64_t sources,
                               ArrayView<Output> outputs, std::int64_t targets,
                               M2LApplyOptions options) {
  constexpr bool tables = std::is_pointer_v<Output>;
  const bool forward = sense == Sense::forward;
  const int reads = engines.reals(sense, Side::source);
  const int writes = engines.reals(sense, Side::target);
  const ExpansionArray in(forward ? "multipoles" : "at_targets", inputs, sources,
                          tables ? 1 : reads);
  const ExpansionArray out(forward ? "locals" : "at_sources", outputs, targets,
                           tables ? 1 : writes);
  const std::int64_t count =
      check_arrays(engines.stages_arrays() ? Device::cpu() : engines.device(), in, out);
  if (!std::isfinite(options.scale)) {
    fail(ErrorCode::invalid_argument, "scale is ", options.scale, ", but must be finite");
  }
  return {count,
          {expansions_at(inputs.data(), reads), expansions_at(outputs.data(), writes),
           options.scale, options.overwrite},
          in.step(),
          out.step()};
}

/// All that belongs to one set of cells. Other cells make another, which shares the engines, so a
/// failure leaves this one whole.
template <class Real, class Product>
struct PlanState {
  using Products = std::array<std::unique_ptr<Product>, 2>;  ///< [sense]

  EngineCache<Real> engines;  // first, to outlive the products
  Products products{};
  std::array<bool, 2> checked{};  ///< [sense]: whether an input could tell
  /// [the sense that refined]: graphs may have captured them, and they have handed out reports.
  std::array<Products, 2> replaced{};

  std::unique_ptr<Product>& product(Sense sense) { return products[static_cast<int>(sense)]; }

  [[nodiscard]] bool awaits_check(Sense sense) const {
    return !checked[static_cast<int>(sense)] && engines.needs_check();
  }

  /// Refines the plan until `trial(product, engines)` meets the tolerance. `bind(engines, sense)`
  /// makes a product. All else that allocates runs in `guard(work)`, for ranks to fail together.
  void check(Sense sense, auto bind, auto trial, auto guard) {
    const auto own = static_cast<int>(sense);
    const Verdict verdict = trial(*products[own], engines);
    checked[own] = verdict.kind == Verdict::met;
    if (!verdict.fails()) return;

    std::optional<EngineCache<Real>> finer;
    Products others;
    const auto retry = [&](const Refinement& refinement) {
      others = {};
      guard([&] { finer = engines; });
      finer->refine(sense, refinement);
      for (int i = 0; i < 2; ++i) {
        if (!products[i] || (i != own && !finer->senses_share_operators())) continue;
        others[i] = bind(*finer, static_cast<Sense>(i));
      }
      return trial(*others[own], *finer);
    };
    refine(engines.goal(), engines.refinement(sense), verdict, std::cref(retry));
    engines = std::move(finer.value());  // NOLINT(bugprone-unchecked-optional-access): it retried
    for (int i = 0; i < 2; ++i) {
      if (others[i]) std::swap(others[i], products[i]);
    }
    replaced[own] = std::move(others);
    checked[own] = true;
  }
};

}  // namespace farfold::detail

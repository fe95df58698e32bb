#include "farfold/m2l.hpp"

#include <utility>

#include "core/fail.hpp"
#include "core/nvtx_range.hpp"
#include "m2l/bound_product.hpp"
#include "tree/lists.hpp"

namespace farfold {

using detail::existing;

std::string_view to_string(Method method) {
  switch (method) {
    case Method::automatic:
      return "automatic";
    case Method::reference:
      return "reference";
    case Method::gemv:
      return "gemv";
    case Method::gemv_batched:
      return "gemv_batched";
    case Method::gemm:
      return "gemm";
    case Method::folded:
      return "folded";
  }
  return "unknown";
}

template <std::floating_point Real>
class M2L<Real>::Plan {
 public:
  using Sense = detail::Sense;
  using Product = detail::BoundProduct<Real>;
  using Engines = detail::EngineCache<Real>;

  /// The device is current.
  Plan(Engines engines, const Interactions& given, Stream stream, const Product* replaced = nullptr)
      : state_{std::move(engines)} {
    state_.engines.guess(given.pair_count());
    state_.products[0] =
        std::make_unique<Product>(given.to(state_.engines.device(), stream), state_.engines,
                                  Sense::forward, stream, replaced);
  }

  template <class Input, class Output>
  static void apply(const std::unique_ptr<Plan>& plan, Sense sense, ArrayView<Input> inputs,
                    ArrayView<Output> outputs, Stream stream, M2LApplyOptions options) {
    detail::guarded(sense == Sense::forward ? "the product" : "the transpose",
                    [&] { existing(plan).run(sense, inputs, outputs, stream, options); });
  }

  [[nodiscard]] const Engines& engines() const { return state_.engines; }
  [[nodiscard]] const Product& forward() const { return *state_.products[0]; }

 private:
  void run(Sense sense, auto inputs, auto outputs, Stream stream, M2LApplyOptions options) {
    const detail::DeviceScope scope(engines().device());
    const detail::NvtxRange range("m2l: apply");
    std::unique_ptr<Product>& product = state_.product(sense);
    if (!product) {
      product = std::make_unique<Product>(
          detail::InteractionsAccess::transposed(forward().interactions(), stream), state_.engines,
          sense, stream);
    }
    const auto vectors =
        detail::read_call(engines(), sense, inputs, product->interactions().source_count(), outputs,
                          product->interactions().target_count(), options);
    if (options.check && state_.awaits_check(sense) &&
        !detail::is_capturing(engines().device(), stream)) {
      const detail::NvtxRange checking("m2l: check");
      const auto bind = [&](Engines& finer, Sense each) {
        return std::make_unique<Product>(state_.product(each)->interactions(), finer, each, stream);
      };
      const auto trial = [&](Product& tried, Engines& its) {
        return tried.trial(vectors, its, stream);
      };
      state_.check(sense, bind, trial, [](auto work) { work(); });
      if (product->tries_in_place(vectors)) return;
    }
    product->run(vectors, stream);
  }

  detail::PlanState<Real, Product> state_;
};

template <std::floating_point Real>
M2L<Real>::M2L(Device device, Operators operators, const Interactions& interactions,
               M2LOptions options) {
  const detail::NvtxRange range("m2l: plan");
  detail::guarded("the plan", [&] {
    detail::EngineCache<Real> engines(std::move(device), std::move(operators), options);
    engines.check_request();
    const detail::DeviceScope scope(engines.device());
    plan_ = std::make_unique<Plan>(std::move(engines), interactions, Stream{});
  });
}

template <std::floating_point Real>
M2L<Real>::M2L(M2L&&) noexcept = default;

template <std::floating_point Real>
M2L<Real>& M2L<Real>::operator=(M2L&&) noexcept = default;

template <std::floating_point Real>
M2L<Real>::~M2L() = default;

template <std::floating_point Real>
void M2L<Real>::apply(ArrayView<const Real> multipoles, ArrayView<Real> locals, Stream stream,
                      M2LApplyOptions options) {
  Plan::apply(plan_, detail::Sense::forward, multipoles, locals, stream, options);
}

template <std::floating_point Real>
void M2L<Real>::apply(ArrayView<const Real* const> multipoles, ArrayView<Real* const> locals,
                      Stream stream, M2LApplyOptions options) {
  Plan::apply(plan_, detail::Sense::forward, multipoles, locals, stream, options);
}

template <std::floating_point Real>
void M2L<Real>::apply_transposed(ArrayView<const Real> at_targets, ArrayView<Real> at_sources,
                                 Stream stream, M2LApplyOptions options) {
  Plan::apply(plan_, detail::Sense::transposed, at_targets, at_sources, stream, options);
}

template <std::floating_point Real>
void M2L<Real>::apply_transposed(ArrayView<const Real* const> at_targets,
                                 ArrayView<Real* const> at_sources, Stream stream,
                                 M2LApplyOptions options) {
  Plan::apply(plan_, detail::Sense::transposed, at_targets, at_sources, stream, options);
}

template <std::floating_point Real>
void M2L<Real>::set_interactions(const Interactions& interactions, Stream stream) {
  const detail::NvtxRange range("m2l: set lists");
  detail::guarded("the plan", [&] {
    const detail::DeviceScope scope(existing(plan_).engines().device());
    plan_ = std::make_unique<Plan>(plan_->engines(), interactions, stream, &plan_->forward());
  });
}

template <std::floating_point Real>
std::span<const LevelReport> M2L<Real>::levels() const noexcept {
  return plan_ ? plan_->forward().levels() : std::span<const LevelReport>();
}

template <std::floating_point Real>
std::size_t M2L<Real>::scratch_bytes() const noexcept {
  return plan_ ? plan_->forward().scratch_bytes() : 0;
}

template class M2L<float>;
template class M2L<double>;

}  // namespace farfold

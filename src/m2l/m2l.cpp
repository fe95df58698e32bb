#include "farfold/m2l.hpp"

#include <array>
#include <optional>
#include <utility>
#include <vector>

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

/// All that belongs to one `Interactions`. Other lists make another `Plan`, which shares the
/// engines, so a failure leaves this one whole.
template <std::floating_point Real>
class M2L<Real>::Plan {
 public:
  using Sense = detail::Sense;
  using Product = detail::BoundProduct<Real>;

  /// The device is current.
  Plan(detail::EngineCache<Real> cache, const Interactions& given, Stream stream,
       const Product* replaced = nullptr)
      : engines_(std::move(cache)) {
    engines_.guess(given.pair_count());
    product(Sense::forward) = std::make_unique<Product>(given.to(engines_.device(), stream),
                                                        engines_, Sense::forward, stream, replaced);
  }

  template <class Input, class Output>
  void apply(Sense sense, ArrayView<Input> inputs, ArrayView<Output> outputs, Stream stream,
             M2LApplyOptions options) {
    const detail::DeviceScope scope(engines_.device());
    const detail::NvtxRange range("m2l: apply");
    if (!product(sense)) {
      product(sense) = std::make_unique<Product>(
          detail::InteractionsAccess::transposed(forward().interactions(), stream), engines_, sense,
          stream);
    }
    const detail::RightHandSides<Real> vectors = product(sense)->read(inputs, outputs, options);
    if (options.check && !checked_[static_cast<int>(sense)] && engines_.needs_check() &&
        !detail::is_capturing(engines_.device(), stream)) {
      checked_[static_cast<int>(sense)] = check(sense, vectors, stream);
      if (product(sense)->tries_in_place(vectors)) return;
    }
    product(sense)->run(vectors, stream);
  }

  [[nodiscard]] const detail::EngineCache<Real>& engines() const { return engines_; }
  [[nodiscard]] const Product& forward() const { return *products_[0]; }

 private:
  using Products = std::array<std::unique_ptr<Product>, 2>;  ///< [sense]

  std::unique_ptr<Product>& product(Sense sense) { return products_[static_cast<int>(sense)]; }

  /// Refines the plan until it meets the tolerance. Returns whether the input could tell.
  bool check(Sense sense, const detail::RightHandSides<Real>& vectors, Stream stream) {
    const detail::NvtxRange range("m2l: check");
    const detail::Verdict verdict = product(sense)->trial(vectors, engines_, stream);
    if (!verdict.fails()) return verdict.kind == detail::Verdict::met;

    std::optional<detail::EngineCache<Real>> finer;
    Products products;
    const auto retry = [&](const detail::Refinement& refinement) {
      products = {};
      finer = engines_;
      finer->refine(sense, refinement);
      for (const Sense each : {Sense::forward, Sense::transposed}) {
        if (!product(each) || (each != sense && !finer->senses_share_operators())) continue;
        products[static_cast<int>(each)] =
            std::make_unique<Product>(product(each)->interactions(), *finer, each, stream);
      }
      return products[static_cast<int>(sense)]->trial(vectors, *finer, stream);
    };
    detail::refine<Real>(engines_.operators().tolerance(), engines_.refinement(sense), verdict,
                         retry);
    replaced_.reserve(replaced_.size() + products.size());
    engines_ = std::move(finer.value());  // NOLINT(bugprone-unchecked-optional-access): it retried
    for (std::size_t i = 0; i < products.size(); ++i) {
      if (products[i]) replaced_.push_back(std::exchange(products_[i], std::move(products[i])));
    }
    return true;
  }

  detail::EngineCache<Real> engines_;  // first, to outlive the products
  Products products_;
  std::array<bool, 2> checked_{};  ///< [sense]
  /// Graphs may have captured them.
  std::vector<std::unique_ptr<Product>> replaced_;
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
  detail::guarded("the product", [&] {
    existing(plan_).apply(detail::Sense::forward, multipoles, locals, stream, options);
  });
}

template <std::floating_point Real>
void M2L<Real>::apply(ArrayView<const Real* const> multipoles, ArrayView<Real* const> locals,
                      Stream stream, M2LApplyOptions options) {
  detail::guarded("the product", [&] {
    existing(plan_).apply(detail::Sense::forward, multipoles, locals, stream, options);
  });
}

template <std::floating_point Real>
void M2L<Real>::apply_transposed(ArrayView<const Real> at_targets, ArrayView<Real> at_sources,
                                 Stream stream, M2LApplyOptions options) {
  detail::guarded("the transpose", [&] {
    existing(plan_).apply(detail::Sense::transposed, at_targets, at_sources, stream, options);
  });
}

template <std::floating_point Real>
void M2L<Real>::apply_transposed(ArrayView<const Real* const> at_targets,
                                 ArrayView<Real* const> at_sources, Stream stream,
                                 M2LApplyOptions options) {
  detail::guarded("the transpose", [&] {
    existing(plan_).apply(detail::Sense::transposed, at_targets, at_sources, stream, options);
  });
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

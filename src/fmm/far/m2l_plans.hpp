#pragma once

#include <array>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "core/nvtx_range.hpp"
#include "m2l/bound_product.hpp"
#include "tree/lists.hpp"

namespace farfold::detail {

/// Unchecked M2L for several sets of lists, with one copy of the operators on the device. That
/// device is current in all calls.
template <class Real>
class M2LPlans {
 public:
  /// Waits. It shares the scratch of `replaced`, where that suits.
  M2LPlans(EngineCache<Real> engines, std::span<const std::shared_ptr<const Lists>> lists,
           Stream stream, const M2LPlans* replaced)
      : engines_(std::move(engines)), products_(lists.size()) {
    const NvtxRange range("m2l: set lists");
    engines_.check_request();
    for (std::size_t i = 0; i < lists.size(); ++i) {
      const Interactions interactions = InteractionsAccess::make(lists[i]);
      engines_.guess(interactions.pair_count());
      const bool replaces = replaced != nullptr && i < replaced->products_.size();
      products_[i][0] = std::make_unique<BoundProduct<Real>>(
          interactions, engines_, Sense::forward, stream,
          replaces ? replaced->products_[i][0].get() : nullptr);
    }
  }

  [[nodiscard]] const EngineCache<Real>& engines() const noexcept { return engines_; }
  [[nodiscard]] int size() const noexcept { return static_cast<int>(products_.size()); }
  /// Of the first lists.
  [[nodiscard]] std::span<const LevelReport> levels() const noexcept {
    return products_[0][0]->levels();
  }

  /// The arrays are [cell][right-hand side][value]. The first transposed one of each allocates and
  /// waits.
  void apply(int lists, Sense sense, const Real* inputs, Real* outputs, int nrhs, double scale,
             bool overwrite, Stream stream) {
    const NvtxRange range("m2l: apply");
    auto& product = products_[lists][static_cast<int>(sense)];
    if (!product) {
      product = std::make_unique<BoundProduct<Real>>(
          InteractionsAccess::transposed(products_[lists][0]->interactions(), stream), engines_,
          sense, stream);
    }
    const int from = engines_.reals(sense, Side::source);
    const int to = engines_.reals(sense, Side::target);
    const Operands<Real> first{{inputs, from, nullptr, (nrhs - 1) * from},
                               {outputs, to, nullptr, (nrhs - 1) * to},
                               scale,
                               overwrite};
    product->run({nrhs, first, from, to}, stream);
  }

 private:
  EngineCache<Real> engines_;  // first, to outlive the products
  std::vector<std::array<std::unique_ptr<BoundProduct<Real>>, 2>> products_;  ///< [lists][sense]
};

}  // namespace farfold::detail

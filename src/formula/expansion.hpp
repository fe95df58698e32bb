#pragma once

// A pair with series in r in place of its radial factors.

#include <map>
#include <optional>
#include <vector>

#include "formula/derive.hpp"
#include "formula/series.hpp"

namespace farfold::detail {

/// Each node as a sum of products of other factors, such as x or an input, with a series each. What
/// cancels between a formula's terms at r = 0 thus cancels between coefficients, once.
class Expansion {
 public:
  /// Nothing unless the pair has radial parts, and each is a series in whole powers of r.
  static std::optional<Expansion> of(const PairFormula& pair);

  /// Up to here every series has no kink, and leaves out less than `epsilon` of its derivatives.
  [[nodiscard]] double radius(double epsilon) const;

  /// The kernel K(length r) for |r| < 1, with the terms that matter to that many derivatives. With
  /// a `degree`, coefficients are parameters and an endless series has every term up to that power.
  /// Its form then hardly depends on its values.
  [[nodiscard]] PairFormula written(double length, int derivatives, double epsilon,
                                    int degree = 0) const;

 private:
  /// From a sorted list of factors to their coefficient.
  using Sum = std::map<Ids, Series>;

  explicit Expansion(const PairFormula& pair) : pair_(&pair), sums_(pair.graph.size()) {}

  [[nodiscard]] const Series* radial(Id id) const;
  [[nodiscard]] Sum combined(Id id) const;
  [[nodiscard]] bool expand(Id id);

  const PairFormula* pair_;  ///< outlives this
  std::vector<Sum> sums_;
  /// Where one of these changes its sign, the formula has a kink.
  std::vector<Series> signs_;
};

}  // namespace farfold::detail

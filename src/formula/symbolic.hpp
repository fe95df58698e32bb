#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <tuple>
#include <utility>
#include <vector>

#include "farfold/p2p/direct.hpp"
#include "formula/core.hpp"
#include "formula/program.hpp"

namespace farfold::detail {

/// A kernel as a formula, with all that has been derived from it. It is thread-safe.
class Symbolic {
 public:
  /// Traces a Pair (farfold/p2p/pairs.hpp) of one right-hand side of charges, without derivatives.
  template <class Pair>
  static std::shared_ptr<const Symbolic> of(const Pair& pair) {
    const auto named = FormulaAccess::variable;
    const Formula r[3] = {named(0), named(1), named(2)};
    Formula in[Pair::inputs];
    for (int i = 0; i < Pair::inputs; ++i) in[i] = named(variable::first_input + i);
    Formula sums[Pair::outputs];
    pair.add(r, named(variable::square), in, sums);
    PairFormula formula;
    formula.inputs = Pair::inputs;
    formula.outputs = formula.graph.admit(sums);
    return std::make_shared<const Symbolic>(std::move(formula));
  }

  /// Of a real scalar in the variables x, y, z and r^2.
  static std::shared_ptr<const Symbolic> of(const Formula& value);

  explicit Symbolic(PairFormula pair, const Matrix3& matrix = identity_matrix)
      : pair_(std::move(pair)), matrix_(matrix) {}

  /// The kernel before any matrix.
  [[nodiscard]] const PairFormula& plain() const { return pair_; }

  /// The result lives as long as this.
  [[nodiscard]] const Program& program(const DirectShape& shape, Precision precision) const;

  /// For one right-hand side, whatever `shape` says. A singular kernel has none.
  [[nodiscard]] const std::vector<Limit>& limits(DirectShape shape) const;

  /// What serves near r = 0 for that many derivatives, before any matrix. A dipole counts as one.
  [[nodiscard]] const std::optional<Core>& core(int derivatives, Precision precision) const;

 private:
  using Key = std::tuple<int, bool, int, bool, bool>;

  PairFormula pair_;
  Matrix3 matrix_;
  mutable std::recursive_mutex mutex_;
  mutable std::map<std::pair<int, bool>, std::optional<Core>> cores_;
  mutable std::map<Key, Program> programs_;
  mutable std::map<Key, std::vector<Limit>> limits_;
};

}  // namespace farfold::detail

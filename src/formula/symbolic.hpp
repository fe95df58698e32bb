#pragma once

#include <map>
#include <memory>
#include <optional>
#include <tuple>
#include <utility>
#include <vector>

#include "farfold/p2p/direct.hpp"
#include "formula/core.hpp"
#include "formula/matrix.hpp"
#include "formula/program.hpp"

namespace farfold::detail {

/// A kernel as a formula, with all that has been derived from it. It is thread-safe.
class Symbolic {
 public:
  /// With `as_written`, the kernel is known not to cancel near r = 0, and takes no series there.
  Symbolic(const RealMatrix& kernel, bool as_written)
      : pair_(kernel.pair(true)), general_(kernel.pair(false)), as_written_(as_written) {}

  /// The kernel base(matrix * r), for a base without a matrix.
  Symbolic(const Symbolic& base, const Matrix3& matrix)
      : pair_(base.pair_),
        general_(base.general_),
        matrix_(matrix),
        as_written_(base.as_written_) {}

  /// Another kernel, which `change` makes of a base without a matrix.
  Symbolic(const Symbolic& base, PairFormula (*change)(const PairFormula&))
      : pair_(change(base.pair_)), general_(change(base.general_)), as_written_(base.as_written_) {}

  [[nodiscard]] bool is_as_written() const { return as_written_; }

  /// The kernel before any matrix, with its parameters as constants.
  [[nodiscard]] const PairFormula& plain() const { return pair_; }

  /// The same for all values of the parameters.
  [[nodiscard]] const PairFormula& general() const { return general_; }

  /// Gives the entries of `plain()`, with exact roots.
  [[nodiscard]] Program values() const;

  /// The result lives as long as this. Without `unit_vectors` it's shorter in float, where powers
  /// of r may then overflow before the result does.
  [[nodiscard]] const Program& program(const DirectShape& shape, Precision precision,
                                       bool unit_vectors = true) const;

  /// For one right-hand side, whatever `shape` says. A singular kernel has none.
  [[nodiscard]] const std::vector<Limit>& limits(DirectShape shape) const;

  /// As `has_jump`, for one right-hand side, whatever `shape` says.
  [[nodiscard]] bool jumps(DirectShape shape) const;

  /// What serves near r = 0 for that many derivatives, before any matrix. A dipole counts as one.
  [[nodiscard]] const std::optional<Core>& core(int derivatives, Precision precision) const;

 private:
  PairFormula pair_;
  PairFormula general_;
  Matrix3 matrix_ = identity_matrix;
  bool as_written_;
  mutable std::map<std::pair<int, bool>, std::optional<Core>> cores_;
  mutable std::map<std::tuple<DirectShape, bool, bool>, Program> programs_;
  mutable std::map<DirectShape, std::vector<Limit>> limits_;
  mutable std::map<DirectShape, bool> jumps_;
};

}  // namespace farfold::detail

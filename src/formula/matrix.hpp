#pragma once

#include "formula/derive.hpp"

namespace farfold::detail {

/// A kernel's matrix in real numbers. A complex entry a + ib stands as the block [[a, -b], [b, a]].
struct RealMatrix {
  /// @throws Error `invalid_argument` if it is empty, ragged or too large.
  explicit RealMatrix(const FormulaMatrix& matrix);

  /// Its product with the inputs. With `bind`, parameters become constants.
  [[nodiscard]] PairFormula pair(bool bind) const;

  /// Whether its form shows that K(-r)^T is K(r). A complex entry is not conjugated.
  [[nodiscard]] bool is_reciprocal() const;

  int rows = 0, columns = 0;
  bool is_complex = false;
  std::vector<Formula> entries;  ///< [row][column]
};

}  // namespace farfold::detail

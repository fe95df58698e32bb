#pragma once

// The operators of `Operators::from_matrices`.

#include <memory>
#include <optional>
#include <vector>

#include "farfold/operators.hpp"
#include "operators/assembly.hpp"

namespace farfold::detail {

/// The caller's operators, one for each offset.
class Table {
 public:
  /// Checks its arguments, which are those of `Operators::from_matrices`.
  template <class Real>
  Table(ArrayView<const Real> matrices, ArrayView<const Offset> offsets,
        ArrayView<const double> level_factors, OperatorOptions options);

  /// Borrows the table.
  [[nodiscard]] std::unique_ptr<Assembler> assembler(bool transposed) const;

  std::vector<double> factors;  ///< [level]
  /// The axes along which the operators are odd, if they are even along the others.
  std::optional<int> odd_axes;

 private:
  [[nodiscard]] std::optional<bool> is_odd(int axis, int digit) const;
  void find_symmetry();

  Space space_;
  std::vector<Matrix> matrices_;  ///< [offset], with nodes as an `Assembler` numbers them
  double unit_ = 1;               ///< of the largest entry
  double slack_ = 0;              ///< operators count as equal up to this norm, in units
};

}  // namespace farfold::detail

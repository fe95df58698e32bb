#pragma once

#include <vector>

#include "operators/matrix.hpp"

namespace farfold::detail {

void check_order(int order);

/// The multipole M of a unit charge at a random place in its cell.
class ChargeModel {
 public:
  explicit ChargeModel(int order);

  /// E[M], [node]
  [[nodiscard]] Matrix mean() const;
  /// E[M M^T] times `nodal`, which has a row a node.
  [[nodiscard]] Matrix second_moment_times(Matrix nodal) const;

 private:
  int order_;
  // Both are tensor products of these, one an axis.
  std::vector<double> mean_;
  Matrix second_moment_;
};

}  // namespace farfold::detail

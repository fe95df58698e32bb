#pragma once

#include "formula/derive.hpp"

namespace farfold::detail {

inline constexpr Matrix3 identity_matrix = {{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}};

Matrix3 product(const Matrix3& a, const Matrix3& b);

/// The kernel K(matrix * r), where K is `pair`.
struct Mapped {
  PairFormula pair;
  Matrix3 matrix = identity_matrix;
};

/// The same kernel, in coordinates in which a distance of its own, such as sqrt(x^2 + 4 y^2 + z^2),
/// is r.
Mapped in_own_metric(const PairFormula& kernel);

}  // namespace farfold::detail

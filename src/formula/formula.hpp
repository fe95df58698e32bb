#pragma once

#include <memory>

#include "farfold/formula.hpp"

namespace farfold::detail {

/// The numbers of a pair's variables.
namespace variable {
inline constexpr int square = 3;  ///< after x, y and z
/// A length and its inverse, which count as constants under differentiation.
inline constexpr int scale = 4;
inline constexpr int inverse_scale = 5;
inline constexpr int first_input = 6;
}  // namespace variable

struct FormulaNode {
  Op op;
  double value;  ///< of a constant or a parameter, or a variable's number
  int depth;
  std::shared_ptr<const FormulaNode> a, b;
};

struct FormulaAccess {
  static const FormulaNode& node(const Formula& formula) { return *formula.node_; }
  static Formula leaf(Op op, double value);
  static Formula variable(int number) { return leaf(Op::variable, number); }
  static Formula complex(const Formula& real, const Formula& imaginary) {
    return Formula::of(real, imaginary);
  }
  /// A radial `value`, whose derivative by r^2 is to be taken as `slope`.
  static Formula with_slope(const Formula& value, const Formula& slope) {
    return value.with(Op::with_slope, &slope);
  }
};

/// An operation with a complex operand, in real ones. A unary operation ignores `b`.
Formula apply_complex(Op op, const Formula& a, const Formula& b);

}  // namespace farfold::detail

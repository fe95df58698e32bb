#include "formula/formula.hpp"

#include <algorithm>
#include <cmath>

#include "core/fail.hpp"

namespace farfold {

using detail::FormulaAccess;
using detail::FormulaNode;

Formula::Formula(double constant)
    : node_(std::make_shared<const FormulaNode>(FormulaNode{Op::constant, constant, 0, {}, {}})) {}

Formula::Formula(std::complex<double> constant) : Formula(of(constant.real(), constant.imag())) {}

Formula Formula::parameter(double value) {
  if (!std::isfinite(value)) {
    detail::fail(ErrorCode::invalid_argument, "a parameter is ", value, ", but must be finite");
  }
  return FormulaAccess::leaf(Op::parameter, value);
}

Formula Formula::parameter(std::complex<double> value) {
  return of(parameter(value.real()), parameter(value.imag()));
}

Formula Formula::of(const Formula& real, const Formula& imaginary) {
  Formula result = real;
  result.imaginary_ = imaginary.node_;
  return result;
}

Formula Formula::real() const {
  Formula part = *this;
  part.imaginary_ = nullptr;
  return part;
}

Formula Formula::imag() const {
  Formula part;
  if (is_complex()) part.node_ = imaginary_;
  return part;
}

Formula Formula::with(Op op, const Formula* second) const {
  if (is_complex() || (second != nullptr && second->is_complex())) {
    return apply_complex(op, *this, second != nullptr ? *second : *this);
  }
  FormulaNode node{op, 0, 0, node_, second != nullptr ? second->node_ : nullptr};
  node.depth = 1 + std::max(node.a->depth, node.b ? node.b->depth : 0);
  if (node.depth > max_depth) {
    detail::fail(ErrorCode::invalid_argument, "a formula nests more than ", max_depth,
                 " operations");
  }
  Formula result = *this;
  result.node_ = std::make_shared<const FormulaNode>(std::move(node));
  return result;
}

Formula FormulaAccess::leaf(Op op, double value) {
  Formula result;
  result.node_ = std::make_shared<const FormulaNode>(FormulaNode{op, value, 0, {}, {}});
  return result;
}

}  // namespace farfold

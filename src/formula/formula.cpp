#include "formula/formula.hpp"

#include <algorithm>

#include "core/fail.hpp"

namespace farfold {

using detail::FormulaNode;

Formula::Formula(double constant)
    : node_(std::make_shared<const FormulaNode>(FormulaNode{Op::constant, constant, 0, {}, {}})) {}

Formula Formula::with(Op op, const Formula* second) const {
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

Formula detail::FormulaAccess::variable(int number) {
  Formula result;
  result.node_ = std::make_shared<const FormulaNode>(
      FormulaNode{Op::variable, static_cast<double>(number), 0, {}, {}});
  return result;
}

}  // namespace farfold

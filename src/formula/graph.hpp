#pragma once

#include <bit>
#include <cstdint>
#include <map>
#include <span>
#include <tuple>
#include <vector>

#include "formula/formula.hpp"

namespace farfold::detail {

/// A node's place in its `Graph`. Operands come before their results.
using Id = int;
using Ids = std::vector<Id>;
/// From the numbers of some variables to expressions.
using Assignment = std::map<int, Id>;

/// An operation on plain numbers.
double apply(Op op, double a, double b);

/// Expressions, each held once. Those that `make` returns are simplified: differences, quotients,
/// roots and negation become sums, products and powers, and a product's constant comes first.
class Graph {
 public:
  static constexpr Id none = -1;

  struct Node {
    Op op;
    Id a = none, b = none;
    double value = 0;       ///< of a constant, or a variable's number
    bool linear = false;    ///< whether it depends on a source's inputs
    std::uint8_t axes = 0;  ///< not 0 for a sum of the squares of these coordinates
  };

  [[nodiscard]] const Node& operator[](Id id) const { return nodes_[id]; }
  [[nodiscard]] int size() const { return static_cast<int>(nodes_.size()); }
  [[nodiscard]] bool is(Id id, double constant) const {
    return nodes_[id].op == Op::constant && nodes_[id].value == constant;
  }

  Id constant(double value) { return insert({.op = Op::constant, .value = value}); }
  Id variable(int number) { return insert({.op = Op::variable, .value = 1.0 * number}); }
  Id make(Op op, Id a, Id b = none);
  Id sum(Id a, Id b);
  Id product(Id a, Id b);
  Id times(double factor, Id a) { return product(constant(factor), a); }
  Id power(Id base, double exponent);
  /// Without simplification.
  /// @throws Error `unsupported` if the graph grows beyond reason.
  Id insert(Node node);

  /// @throws Error `invalid_argument` for more than `Formula::max_size` operations, or a NaN.
  Ids admit(std::span<const Formula> formulas);

  /// The roots and all that they need, ascending.
  [[nodiscard]] Ids needed(const Ids& roots) const;
  Ids substitute(const Ids& roots, const Assignment& values);
  /// The derivatives along a direction, given by the `slopes` of the variables that it changes.
  Ids differentiate(const Ids& roots, const Assignment& slopes);

  /// The values of `order`, which `needed` gave, by node.
  [[nodiscard]] std::vector<double> evaluate(const Ids& order,
                                             std::span<const double> variables) const;

 private:
  struct Scaled {
    double factor;
    Id core;
  };
  struct Power {
    Id base;
    double exponent;
  };

  Scaled split(Id id);
  [[nodiscard]] Power as_power(Id id) const;
  Id scaled(double factor, Id core);
  Id merged_product(Id a, Id b);
  Id slope_of(Id id, Id da, Id db);

  std::vector<Node> nodes_;
  std::map<std::tuple<Op, Id, Id, std::uint64_t>, Id> known_;
};

}  // namespace farfold::detail

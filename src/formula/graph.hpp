#pragma once

#include <cmath>
#include <cstdint>
#include <map>
#include <span>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "formula/formula.hpp"

namespace farfold::detail {

/// A node's place in its `Graph`. Operands come before their results.
using Id = int;
using Ids = std::vector<Id>;
/// From the numbers of some variables to expressions.
using Assignment = std::map<int, Id>;

inline bool is_whole(double x) { return x == std::rint(x); }

/// An operation on plain numbers: doubles or long doubles.
template <class Real>
Real apply(Op op, Real a, std::type_identity_t<Real> b);

/// Expressions, each held once. Those that `make` returns are simplified: differences, quotients,
/// roots and negation become sums, products and powers, and a product's constant comes first,
/// and then its parameters. Of their values, only a sign or a zero under a root
/// matters here.
class Graph {
 public:
  static constexpr Id none = -1;

  struct Node {
    Op op;
    Id a = none, b = none;
    double value = 0;       ///< of a uniform node, or a variable's number
    bool linear = false;    ///< whether it depends on a source's inputs
    bool uniform = false;   ///< whether it depends on constants and parameters alone
    std::uint8_t axes = 0;  ///< not 0 for a sum of the squares of these coordinates
  };

  [[nodiscard]] const Node& operator[](Id id) const { return nodes_[id]; }
  [[nodiscard]] int size() const { return static_cast<int>(nodes_.size()); }
  [[nodiscard]] bool is(Id id, double constant) const {
    return nodes_[id].op == Op::constant && nodes_[id].value == constant;
  }

  Id constant(double value) { return insert({.op = Op::constant, .value = value}); }
  Id variable(int number) { return insert({.op = Op::variable, .value = 1.0 * number}); }
  /// A new one at each call.
  Id parameter(double value) { return insert({.op = Op::parameter, .value = value}); }
  Id make(Op op, Id a, Id b = none);
  Id sum(Id a, Id b);
  Id product(Id a, Id b);
  Id times(double factor, Id a) { return product(constant(factor), a); }
  Id power(Id base, double exponent);
  /// Without simplification.
  /// @throws Error `unsupported` if the graph grows beyond reason.
  Id insert(Node node);

  /// Of real formulas. With `bind`, their parameters become constants.
  /// @throws Error `invalid_argument` for more than `Formula::max_size` operations in one, or a
  /// NaN.
  Ids admit(std::span<const Formula> formulas, bool bind);

  struct Scaled {
    double factor;
    Id core;
  };
  Scaled split(Id id);

  /// The roots and all that they need, ascending.
  [[nodiscard]] Ids needed(const Ids& roots) const;
  /// Whether a node reads a variable.
  [[nodiscard]] bool reads(Id root, int number) const;
  /// Of the powers below -1 of r^2, or of r^2 plus a softening, the base of the lowest. Else 1.
  Id steepest_distance(const Ids& roots);
  Ids substitute(const Ids& roots, const Assignment& values);
  /// The derivatives along a direction, given by the `slopes` of the variables that it changes.
  Ids differentiate(const Ids& roots, const Assignment& slopes);

  /// The values of `order`, which `needed` gave, by node.
  [[nodiscard]] std::vector<double> evaluate(const Ids& order,
                                             std::span<const double> variables) const;

 private:
  struct Power {
    Id base;
    double exponent;
  };

  std::pair<Id, Id> split_parameters(Id id);
  [[nodiscard]] bool is_positive(Id root) const;
  Id power_of_node(Id base, Id exponent);
  [[nodiscard]] Power as_power(Id id) const;
  Id scaled(double factor, Id core);
  Id merged_product(Id a, Id b);
  Id slope_of(Id id, Id da, Id db);

  std::vector<Node> nodes_;
  std::map<std::tuple<Op, Id, Id, std::uint64_t>, Id> known_;
};

}  // namespace farfold::detail

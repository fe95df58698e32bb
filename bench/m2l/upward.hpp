#pragma once

#include <array>
#include <vector>

#include "farfold/operators.hpp"

namespace farfold::bench {

/// A charge, placed in its cell's own coordinates: [-1, 1]^3.
struct Charge {
  std::array<double, 3> place;
  double value;
};

/// Room for one expansion of any order.
using Expansion = std::array<double, max_order * max_order * max_order>;

/// P2M and M2M for one order.
class Upward {
 public:
  explicit Upward(int order);

  [[nodiscard]] int nodes() const { return order_ * order_ * order_; }

  void add_charge(const Charge& charge, double* multipole) const {
    add_charge_(*this, charge, multipole);
  }

  void add_child(int octant, const double* child, double* parent) const;

 private:
  using Axis = std::array<double, max_order>;

  /// The order is a template parameter so that these short loops unroll: a full level calls this
  /// up to billions of times.
  template <int order>
  static void add_charge_of(const Upward& upward, const Charge& charge, double* multipole);

  /// The values of the Lagrange polynomials of the nodes at `x`.
  [[nodiscard]] Axis lagrange(int order, double x) const;

  /// Adds `in`, interpolated along its last axis, to `out`, where that axis comes first.
  void add_rotated(int half, const double* in, double* out) const;

  int order_;
  std::vector<double> roots_;
  Axis scales_{};
  std::array<std::array<Axis, max_order>, 2> halves_{};  ///< [half][child node][parent node]
  void (*add_charge_)(const Upward&, const Charge&, double*) = nullptr;
};

}  // namespace farfold::bench

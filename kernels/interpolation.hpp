#pragma once

// What P2M and L2P share, in the terms of kernels/team.hpp: the polynomials at a leaf's points.

#include <cstring>

#include "core/arithmetic.hpp"
#include "farfold/p2p/number.hpp"
#include "team.hpp"

namespace farfold::detail {

/// A polynomial's Taylor coefficients at a point: its value, its slope and half its curvature.
template <class N, int derivatives>
struct Taylor {
  N terms[derivatives + 1];

  FARFOLD_STAGE static Taylor constant(double value) {
    Taylor result;
    FARFOLD_UNROLL_INNERMOST
    for (int d = 0; d <= derivatives; ++d) result.terms[d] = d == 0 ? value : 0;
    return result;
  }

  /// Multiplies by x - root, given the value of that.
  FARFOLD_STAGE void add_root(const N& factor) {
    FARFOLD_UNROLL_INNERMOST
    for (int d = derivatives; d > 0; --d) terms[d] = terms[d] * factor + terms[d - 1];
    terms[0] *= factor;
  }

  FARFOLD_STAGE void multiply(const Taylor& other) {
    FARFOLD_UNROLL_INNERMOST
    for (int d = derivatives; d >= 0; --d) {
      terms[d] *= other.terms[0];
      FARFOLD_UNROLL_INNERMOST
      for (int e = 1; e <= d; ++e) terms[d] += terms[d - e] * other.terms[e];
    }
  }

  [[nodiscard]] FARFOLD_STAGE Taylor times(const N& factor) const {
    Taylor result;
    FARFOLD_UNROLL_INNERMOST
    for (int d = 0; d <= derivatives; ++d) result.terms[d] = terms[d] * factor;
    return result;
  }
};

/// All polynomials at `x`, as products from the left times products from the right. Nothing is
/// divided, so `x` may be a node.
template <int width, class Real, class N, int derivatives>
FARFOLD_STAGE void evaluate_polynomials(const Lagrange<Real>& basis, int order, const N& x,
                                        Taylor<N, derivatives> (&values)[width]) {
  auto product = Taylor<N, derivatives>::constant(1);
  FARFOLD_UNROLL
  for (int i = 0; i < width; ++i) {
    values[i] = product.times(basis.weights[i]);
    product.add_root(x - basis.nodes[i]);
  }
  product = Taylor<N, derivatives>::constant(1);
  FARFOLD_UNROLL
  for (int i = width - 1; i >= 0; --i) {
    values[i].multiply(product);
    if (i < order) product.add_root(x - basis.nodes[i]);
  }
}

/// Where a vector of points lie in their leaf. Its spare lanes are 0.
template <class N>
struct Places {
  typename N::Real lanes[3][N::lanes];

  FARFOLD_STAGE Places() {
    // One by one, as GCC would else clear them with a slow string instruction.
    const N zero = 0;
    FARFOLD_UNROLL_INNERMOST
    for (auto& axis : lanes) std::memcpy(axis, &zero.raw, sizeof axis);
  }

  [[nodiscard]] FARFOLD_STAGE N along(int axis) const { return N::load(lanes[axis]); }
};

/// Takes a point's coordinates to those of its leaf, from -1 to 1.
struct LeafFrame {
  double first[3], place[3], inverse_half_width[3];

  FARFOLD_STAGE static LeafFrame of(const PointArray& points, const Leaf& leaf) {
    LeafFrame frame;
    FARFOLD_UNROLL_INNERMOST
    for (int axis = 0; axis < 3; ++axis) {
      frame.first[axis] = points.coordinate(leaf.first_point, axis);
      frame.place[axis] = leaf.place[axis];
      frame.inverse_half_width[axis] = leaf.inverse_half_width[axis];
    }
    return frame;
  }

  template <class N>
  FARFOLD_STAGE void locate(const PointArray& points, std::int32_t point, Places<N>& to,
                            int lane) const {
    const auto from = [&](const auto* coordinates) {
      FARFOLD_UNROLL_INNERMOST
      for (int axis = 0; axis < 3; ++axis) {
        const double apart = coordinates[3 * std::int64_t{point} + axis] - first[axis];
        to.lanes[axis][lane] =
            static_cast<typename N::Real>(place[axis] + apart * inverse_half_width[axis]);
      }
    };
    points.is_float ? from(static_cast<const float*>(points.first))
                    : from(static_cast<const double*>(points.first));
  }
};

/// How many of the points that are `left`, at least one, the next vector takes.
template <class N>
FARFOLD_STAGE int in_vector(int left) {
  return N::lanes == 1 || left > N::lanes ? N::lanes : left;
}

/// At least `count` values in an odd number of 16-byte words, which avoids bank conflicts.
template <class Real>
FARFOLD_HOST_DEVICE constexpr int in_odd_words(int count) {
  constexpr int word = 16 / sizeof(Real);
  return (ceil_div(count, word) | 1) * word;
}

}  // namespace farfold::detail

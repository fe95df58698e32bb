#pragma once

// The potential of a cubic-spline mass of radius 1 (docs/fmm-method.md).

#include "farfold/p2p/number.hpp"

namespace farfold::detail {

/// Sets b[n] to (-1/u d/du)^n of that potential, less `share` times the same of 1 / u. `square` is
/// u^2, and at most 1. At 0 the share is 0.
template <int count, class Real>
FARFOLD_HOST_DEVICE void softened_less_plain(Real square, Real share, Real (&b)[count]) {
  constexpr auto fifth = static_cast<Real>(0.2);
  constexpr auto third = static_cast<Real>(1.0 / 3);
  const Real inverse =
      rsqrt(Number<Real>::of(square) + (sizeof(Real) == 4 ? 0x1p-126 : 0x1p-1022)).raw;
  const Real u = square * inverse;
  const Real t = 1 - u;
  const Real cube = 16 * third * fifth * t * t * t;
  const Real inner[4] = {
      14 * fifth - square * (16 * third - square * (48 * fifth - 32 * fifth * u)),
      32 * third - square * (192 * fifth - 32 * u), 384 * fifth - 96 * u, 96 * inverse};
  // What the outer piece lacks of 1 / u, as a share of it. In this form it does not cancel.
  const Real lack[4] = {cube * t * t * (1 + 2 * u), cube * t * (1 + u * (4 + 10 * u)),
                        cube * (1 + u * (3 + u * (6 + 10 * u))),
                        16 * third * fifth * (1 - square) * (1 - square) * (1 + 2 * square)};
  const bool is_inner = 4 * square < 1;
  const Real step = is_inner && share == 0 ? 0 : inverse;
  Real plain = step;
  for (int n = 0; n < count; ++n) {
    b[n] = is_inner ? inner[n] - share * plain : plain * (1 - share - lack[n]);
    plain *= static_cast<Real>(2 * n + 1) * step * step;
  }
}

}  // namespace farfold::detail

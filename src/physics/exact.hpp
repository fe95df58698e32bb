#pragma once

// Values of the built-in kernels on the host, for any distance that a double can have.

#include <array>
#include <cmath>
#include <cstddef>
#include <cstring>

#include "farfold/p2p/elementary.hpp"
#include "physics/evaluate.hpp"

namespace farfold::detail {

/// A point, with the length of (x, y, z, core).
template <class N>
struct Sample {
  N r[3];
  N length;
};

/// Also where the square would leave the range of a double.
[[gnu::noinline]] inline double careful_length(double x, double y, double z, double core) {
  return std::hypot(std::hypot(x, y), std::hypot(z, core));
}

/// `entries(sample)` gives an array of all the kernel's entries, in the numbers of the sample.
template <class Entries>
KernelAccess::Evaluate exact_values(Entries entries, double core = 0) {
  return [=](const double* x, const double* y, const double* z, std::size_t count, double* values) {
    std::size_t i = 0;
    const auto run = [&](auto bytes) {
      using N = Number<double, decltype(bytes)::value>;
      for (; i + N::lanes <= count; i += N::lanes) {
        Sample<N> at{{N::load(x + i), N::load(y + i), N::load(z + i)}, 0};
        const N square = at.r[0] * at.r[0] + at.r[1] * at.r[1] + at.r[2] * at.r[2] + core * core;
        at.length = sqrt(square);
        if (where_positive(max(1e-290 - square, square - 1e290), N(1)).sum() != 0) [[unlikely]] {
          double lengths[N::lanes];
          for (int lane = 0; lane < N::lanes; ++lane) {
            lengths[lane] = careful_length(x[i + lane], y[i + lane], z[i + lane], core);
          }
          at.length = N::load(lengths);
        }
        const auto results = entries(at);
        for (std::size_t e = 0; e < results.size(); ++e) {
          std::memcpy(values + e * count + i, &results[e].raw, bytes);
        }
      }
    };
    if (count > 1) with_vectors(widest_vectors(), run);
    run(std::integral_constant<int, sizeof(double)>{});
  };
}

}  // namespace farfold::detail

#pragma once

// The built-in kernels whose direct interaction is compiled ahead: functors of the squared distance
// (farfold/functor.hpp), and Pairs (farfold/p2p/pairs.hpp).

#include "farfold/p2p/direct.hpp"

namespace farfold::detail {

struct Laplace {
  template <class T>
  FARFOLD_HOST_DEVICE T operator()(const T& square) const {
    return rsqrt(square);
  }
};

struct Yukawa {
  double kappa;

  template <class T>
  FARFOLD_HOST_DEVICE T operator()(const T& square) const {
    const T inverse = rsqrt(square);
    return exp(-kappa * square * inverse) * inverse;
  }
};

struct Gaussian {
  double rate;  ///< -1 / (2 sigma^2)

  template <class T>
  FARFOLD_HOST_DEVICE T operator()(const T& square) const {
    return exp(rate * square);
  }
};

struct Plummer {
  double epsilon_squared;

  template <class T>
  FARFOLD_HOST_DEVICE T operator()(const T& square) const {
    return rsqrt(square + epsilon_squared);
  }
};

struct Stokeslet {
  static constexpr int inputs = 3;
  static constexpr int outputs = 3;

  template <class T>
  void add(const T (&r)[3], const T& square, const T* force, T* sums) const {
    const T inverse = rsqrt(square);
    const T n[3] = {r[0] * inverse, r[1] * inverse, r[2] * inverse};
    const T along = n[0] * force[0] + n[1] * force[1] + n[2] * force[2];
    sums[0] += inverse * (force[0] + n[0] * along);
    sums[1] += inverse * (force[1] + n[1] * along);
    sums[2] += inverse * (force[2] + n[2] * along);
  }
};

struct Helmholtz {
  static constexpr int inputs = 2;
  static constexpr int outputs = 2;

  double wavenumber, decay;

  template <class T>
  void add(const T (& /*r*/)[3], const T& square, const T* charge, T* sums) const {
    T size = rsqrt(square);
    const T distance = square * size;
    if (decay != 0) size *= exp(-decay * distance);
    const T real = size * cos(wavenumber * distance);
    const T imaginary = size * sin(wavenumber * distance);
    sums[0] = sums[0] + real * charge[0] - imaginary * charge[1];
    sums[1] = sums[1] + imaginary * charge[0] + real * charge[1];
  }
};

/// A `Direct` with the code of a Pair above, for the CPU.
template <class Pair>
Direct potential_on_cpu(const Pair& pair);

// The two halves of a `Direct`, for the functors above. The second needs a build with CUDA.
template <class Functor>
Direct cpu_half(const Functor& functor);
template <class Functor>
void add_cuda_half(const Functor& functor, Direct& direct);

}  // namespace farfold::detail

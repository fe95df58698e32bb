#pragma once

// The built-in kernels as functors of the squared distance (farfold/functor.hpp).

#include "farfold/detail/direct_job.hpp"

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

// The two halves of a `Direct`, for the functors above. The second needs a build with CUDA.
template <class Functor>
Direct cpu_half(const Functor& functor);
template <class Functor>
void add_cuda_half(const Functor& functor, Direct& direct);

}  // namespace farfold::detail

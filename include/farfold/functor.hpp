#pragma once

// Kernels for `Fmm`, written once for the CPU and the GPU and differentiated automatically.

#include <memory>
#include <utility>

#include "farfold/detail/direct_cpu.hpp"
#include "farfold/kernel.hpp"

#ifdef __CUDACC__
#include "farfold/cuda/direct.cuh"
#endif

namespace farfold {
#ifdef __CUDACC__
inline namespace with_cuda {
#else
inline namespace without_cuda {
#endif

/// A kernel from a functor with one of these two members, where r = (x, y, z) = target - source:
///
///     template <class T> FARFOLD_HOST_DEVICE T operator()(const T& x, const T& y,
///                                                         const T& z) const;
///     template <class T> FARFOLD_HOST_DEVICE T operator()(const T& r_squared) const;
///
/// `T` converts from `double` and has + - * /, their assignments, and these functions, to be called
/// unqualified: sqrt, rsqrt, exp, log, sin, cos, erf, erfc, abs, min, max, pow(T, double), and
/// where_positive(test, value). The second form is faster, and its parity is known.
///
/// The kernel runs on CUDA devices if nvcc compiles this call. The functor is then copied to them
/// bit by bit.
template <class Functor>
Kernel make_kernel(const Functor& functor, KernelTraits traits = {}) {
  using N = detail::Number<double>;
  auto direct = std::make_shared<detail::Direct>(detail::direct_on_cpu(functor));
#ifdef __CUDACC__
  direct->on_cuda = detail::direct_on_cuda(functor);
#endif
  if (detail::is_radial<Functor>) traits.parity = {Parity::even, Parity::even, Parity::even};
  const auto evaluate = [functor](double x, double y, double z) {
    if constexpr (detail::is_radial<Functor>) {
      return N(functor(N(x * x + y * y + z * z))).raw;
    } else {
      return N(functor(N(x), N(y), N(z))).raw;
    }
  };
  return detail::with_direct(Kernel(evaluate, std::move(traits)), std::move(direct));
}

}  // inline namespace
}  // namespace farfold

#pragma once

// Kernels for `Fmm`, written once for the CPU and the GPU and differentiated automatically.

#include <functional>
#include <utility>

#include "farfold/formula.hpp"
#include "farfold/kernel.hpp"
#include "farfold/p2p/cpu.hpp"

#ifdef __CUDACC__
#include "farfold/p2p/launch.cuh"
#endif

namespace farfold {
namespace detail {
/// Gives a scalar kernel `direct`, and in it the formula that `function` traces.
Kernel with_formula(
    Kernel kernel, Direct direct,
    const std::function<Formula(const Formula (&r)[3], const Formula& square)>& function);
}  // namespace detail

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
/// Potentials and gradients of charges are compiled here: for CUDA too if nvcc compiles this call,
/// and the functor is then copied to devices bit by bit. All else runs from the functor's
/// `Formula`, and so do these where the functor would lose digits near r = 0.
///
/// @throws Error `invalid_argument` if the functor exceeds the limits of a `Formula`.
template <class Functor>
Kernel make_kernel(const Functor& functor, KernelTraits traits = {}) {
  using N = detail::Number<double>;
  detail::Direct direct = detail::direct_on_cpu(functor);
#ifdef __CUDACC__
  direct.on_cuda = detail::direct_on_cuda(functor);
#endif
  if (detail::is_radial<Functor>) traits.parity = {Parity::even, Parity::even, Parity::even};
  const auto evaluate = [functor](double x, double y, double z) {
    if constexpr (detail::is_radial<Functor>) {
      return N(functor(N(x * x + y * y + z * z))).raw;
    } else {
      return N(functor(N(x), N(y), N(z))).raw;
    }
  };
  const auto trace = [&]([[maybe_unused]] const Formula(&r)[3],
                         [[maybe_unused]] const Formula& square) -> Formula {
#ifdef __CUDA_ARCH__
    return {};
#else
    if constexpr (detail::is_radial<Functor>) {
      return functor(square);
    } else {
      return functor(r[0], r[1], r[2]);
    }
#endif
  };
  return detail::with_formula(Kernel(evaluate, std::move(traits)), std::move(direct), trace);
}

}  // inline namespace
}  // namespace farfold

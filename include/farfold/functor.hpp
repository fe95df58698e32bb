#pragma once

// Kernels for `Fmm`, written once for the CPU and the GPU and compiled with the caller.

#include <utility>

#include "farfold/formula.hpp"
#include "farfold/kernel.hpp"
#include "farfold/p2p/cpu.hpp"

#ifdef __CUDACC__
#include "farfold/p2p/launch.cuh"
#endif

namespace farfold {
namespace detail {
/// Gives a traced scalar kernel compiled code for its potentials.
Kernel with_code(Kernel kernel, Direct code);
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
/// `T` converts from `double`, and has the real operations of a `Formula`, with a `double` as the
/// exponent of pow. The second form is faster.
///
/// Potentials of charges are compiled here: for CUDA too if nvcc compiles this call, and the
/// functor is then copied to devices bit by bit. All else runs from the functor's `Formula`, and so
/// do these where the functor would lose digits near r = 0.
///
/// @throws Error `invalid_argument` if the functor exceeds the limits of a `Formula`.
template <class Functor>
Kernel make_kernel(const Functor& functor, KernelTraits traits = {}) {
  const auto trace = [&]([[maybe_unused]] const Formula& x, [[maybe_unused]] const Formula& y,
                         [[maybe_unused]] const Formula& z) -> Formula {
#ifdef __CUDA_ARCH__
    return {};
#else
    if constexpr (detail::is_radial<Functor>) {
      return functor(x * x + y * y + z * z);
    } else {
      return functor(x, y, z);
    }
#endif
  };
  const detail::FunctorPair<Functor> pair{functor};
  detail::Direct code;
#ifndef __CUDA_ARCH__
  code.on_cpu = detail::direct_on_cpu(pair);
#endif
#ifdef __CUDACC__
  code.on_cuda = detail::direct_on_cuda(pair);
#endif
  return detail::with_code(trace_kernel(trace, std::move(traits)), std::move(code));
}

}  // inline namespace
}  // namespace farfold

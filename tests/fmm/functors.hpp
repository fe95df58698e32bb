#pragma once

// A user's functors. The host compiler and nvcc each make kernels of them.

#include "farfold/cell.hpp"
#include "farfold/device.hpp"
#include "farfold/kernel.hpp"

namespace farfold::test {

/// One of many functions of s = r^2. A functor for each would take minutes to compile.
struct Radial {
  enum Form {
    arithmetic,
    assignments,
    square_root,
    inverse_root,
    exponential,
    logarithm,
    sine,
    cosine,
    error_function,
    complementary,
    absolute,
    least,
    greatest,
    power,
    switched,
    thin_plate,
    cone,
    form_count,
  };

  Form form;

  template <class T>
  FARFOLD_HOST_DEVICE T operator()(const T& s) const {
    if (form == arithmetic) return (2 - s) * (s + 1) / (3 + s * s) - (-s - 1) / 4 + 2 / (s * 2 + 1);
    if (form == assignments) {
      T value = 3;
      value += s;
      value *= s;
      value -= 1;
      value /= s + 2;
      return value;
    }
    if (form == square_root) return sqrt(s);
    if (form == inverse_root) return rsqrt(s);
    if (form == exponential) return exp(-s);
    if (form == logarithm) return log(s);
    if (form == sine) return sin(s);
    if (form == cosine) return cos(s);
    if (form == error_function) return erf(s);
    if (form == complementary) return erfc(s);
    if (form == absolute) return abs(s - 0.3);
    if (form == least) return min(s, 0.3);
    if (form == greatest) return max(s * s, 1 - s);
    if (form == power) return pow(s, -0.75);
    if (form == switched) return where_positive(s - 0.3, pow(s - 0.3, 1.5));
    if (form == thin_plate) return 0.5 * s * log(s);
    return max(0, 1 - sqrt(s) / 10);
  }
};

/// (x + 2 y) / (r^2 + softening)^(3/2)
struct Lopsided {
  double softening;

  template <class T>
  FARFOLD_HOST_DEVICE T operator()(const T& x, const T& y, const T& z) const {
    const T inverse = rsqrt(x * x + y * y + z * z + softening);
    return (x + 2 * y) * inverse * inverse * inverse;
  }
};

Kernel by_host_compiler(const Radial& functor, const KernelTraits& traits = {});
Kernel by_host_compiler(const Lopsided& functor, const KernelTraits& traits = {});
Kernel by_nvcc(const Radial& functor, const KernelTraits& traits = {});
Kernel by_nvcc(const Lopsided& functor, const KernelTraits& traits = {});

template <class Functor>
Kernel kernel_for([[maybe_unused]] const Device& device, const Functor& functor,
                  const KernelTraits& traits = {}) {
#if FARFOLD_WITH_CUDA
  if (device.is_cuda()) return by_nvcc(functor, traits);
#endif
  return by_host_compiler(functor, traits);
}

}  // namespace farfold::test

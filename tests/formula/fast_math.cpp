#include "formula/fast_math.hpp"

#include "farfold/functor.hpp"

#ifndef __FAST_MATH__
#error "this file needs -ffast-math"
#endif

namespace farfold::test {
// No other file has these types, so the linker has no loops to put in place of theirs.
namespace {

struct Laplace {
  template <class T>
  T operator()(const T& square) const {
    return rsqrt(square);
  }
};

struct Waves {
  template <class T>
  T operator()(const T& x, const T& y, const T& z) const {
    return exp(x) * sin(y) * log(z);
  }
};

}  // namespace

Kernel fast_math_laplace() { return make_kernel(Laplace{}); }
Kernel fast_math_waves() { return make_kernel(Waves{}); }

}  // namespace farfold::test

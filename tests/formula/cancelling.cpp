#include "formula/cancelling.hpp"

#include "farfold/functor.hpp"

namespace farfold::test {
namespace {

struct Smeared {
  template <class T>
  T operator()(const T& square) const {
    return erf(sqrt(square)) * rsqrt(square);
  }
};

}  // namespace

Kernel smeared_functor() { return make_kernel(Smeared{}); }

}  // namespace farfold::test

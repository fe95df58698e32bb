#include "fmm/functors.hpp"

#include "farfold/functor.hpp"

namespace farfold::test {

Kernel by_nvcc(const Radial& functor, const KernelTraits& traits) {
  return make_kernel(functor, traits);
}

Kernel by_nvcc(const Lopsided& functor, const KernelTraits& traits) {
  return make_kernel(functor, traits);
}

}  // namespace farfold::test

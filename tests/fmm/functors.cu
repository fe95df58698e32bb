#include "fmm/functors.hpp"

#include "farfold/functor.hpp"

namespace farfold::test {
namespace {

/// A type of this file alone, or the linker would take the host compiler's code for the CPU.
template <class Functor>
struct Own : Functor {};

}  // namespace

Kernel by_nvcc(const Radial& functor, const KernelTraits& traits) {
  return make_kernel(Own<Radial>{functor}, traits);
}

Kernel by_nvcc(const Lopsided& functor, const KernelTraits& traits) {
  return make_kernel(Own<Lopsided>{functor}, traits);
}

}  // namespace farfold::test

#include "farfold/p2p/launch.cuh"
#include "physics/functors.hpp"

namespace farfold::detail {

template <class Functor>
void add_cuda_half(const Functor& functor, Direct& direct) {
  direct.on_cuda = direct_on_cuda(functor);
}

template void add_cuda_half(const Laplace&, Direct&);
template void add_cuda_half(const Yukawa&, Direct&);
template void add_cuda_half(const Gaussian&, Direct&);
template void add_cuda_half(const Plummer&, Direct&);

}  // namespace farfold::detail

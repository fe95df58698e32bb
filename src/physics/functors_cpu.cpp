#include "farfold/p2p/cpu.hpp"
#include "physics/functors.hpp"

namespace farfold::detail {

template <class Functor>
Direct cpu_half(const Functor& functor) {
  return direct_on_cpu(functor);
}

template Direct cpu_half(const Laplace&);
template Direct cpu_half(const Yukawa&);
template Direct cpu_half(const Gaussian&);
template Direct cpu_half(const Plummer&);

}  // namespace farfold::detail

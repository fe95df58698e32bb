#include <type_traits>

#include "farfold/p2p/cpu.hpp"
#include "physics/functors.hpp"

namespace farfold::detail {

template <class Pair>
Direct potential_on_cpu(const Pair& pair) {
  Direct direct;
  direct.on_cpu = [pair](const DirectJob& job, const TargetGroup& group, Limits limits, int bytes) {
    run_on_cpu(pair, job, group, limits, bytes);
  };
  direct.compiled_derivatives = 0;
  direct.symmetric = std::is_same_v<Pair, Stokeslet>;
  return direct;
}

template Direct potential_on_cpu(const Stokeslet&);
template Direct potential_on_cpu(const Helmholtz&);

}  // namespace farfold::detail

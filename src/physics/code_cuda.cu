#include "farfold/p2p/launch.cuh"
#include "physics/code.hpp"
#include "physics/precompiled.hpp"

namespace farfold::detail {

void find_cuda_code(std::string_view source, const std::vector<double>& constants, Direct& code) {
  with_precompiled(source, constants, [&]<class Pair>(const Pair& pair) {
    if constexpr (Pair::inputs == 1) code.on_cuda = direct_on_cuda(pair);
  });
}

}  // namespace farfold::detail

#include "physics/built_in.hpp"

namespace farfold {

Kernel Kernel::plummer(double epsilon) {
  return detail::built_in(
      "plummer", detail::softened_power("epsilon", epsilon, -1),
      {.family = epsilon == 0 ? detail::Family::laplace : detail::Family::other});
}

}  // namespace farfold

#include "physics/built_in.hpp"

namespace farfold {

Kernel Kernel::plummer(double epsilon) {
  return detail::built_in(
      "plummer", 1 / detail::softened_distance("epsilon", epsilon),
      {.family = epsilon == 0 ? detail::Family::laplace : detail::Family::other});
}

}  // namespace farfold

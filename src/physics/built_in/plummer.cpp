#include "physics/built_in.hpp"

namespace farfold {

Kernel Kernel::plummer(double epsilon) {
  return detail::built_in(
      "plummer", rsqrt(detail::softened_square("epsilon", epsilon)),
      {.family = epsilon == 0 ? detail::Family::laplace : detail::Family::other});
}

}  // namespace farfold

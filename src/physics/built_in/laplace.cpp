#include "physics/built_in.hpp"

namespace farfold {

Kernel Kernel::laplace() {
  return detail::built_in("laplace", 1 / detail::distance(), {.family = detail::Family::laplace});
}

}  // namespace farfold

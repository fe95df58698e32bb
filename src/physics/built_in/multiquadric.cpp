#include "physics/built_in.hpp"

namespace farfold {

Kernel Kernel::multiquadric(double c) {
  return detail::built_in("multiquadric", detail::softened_power("c", c, 1));
}

}  // namespace farfold

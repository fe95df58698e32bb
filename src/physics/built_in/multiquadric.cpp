#include "physics/built_in.hpp"

namespace farfold {

Kernel Kernel::multiquadric(double c) {
  return detail::built_in("multiquadric", sqrt(detail::softened_square("c", c)));
}

}  // namespace farfold

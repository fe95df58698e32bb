#include "physics/built_in.hpp"

namespace farfold {

Kernel Kernel::gaussian(double sigma) {
  detail::require_positive("sigma", sigma);
  const Formula s = detail::distance() / Formula::parameter(sigma);
  return detail::built_in("gaussian", exp(-pow(s, 2) / 2));
}

}  // namespace farfold

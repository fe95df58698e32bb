#include "physics/built_in.hpp"

namespace farfold {

Kernel Kernel::yukawa(double kappa) {
  detail::require_not_negative("kappa", kappa);
  const Formula r = detail::distance();
  if (kappa == 0) return detail::built_in("yukawa", 1 / r, {.family = detail::Family::laplace});
  return detail::built_in("yukawa", exp(-Formula::parameter(kappa) * r) / r,
                          {.family = detail::Family::yukawa, .kappa = kappa});
}

}  // namespace farfold

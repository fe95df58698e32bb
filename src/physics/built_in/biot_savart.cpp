#include "physics/built_in.hpp"

namespace farfold {

Kernel Kernel::biot_savart(double sigma) {
  const Formula factor = detail::softened_power("sigma", sigma, -3);
  const auto f = [&](int axis) { return detail::coordinate(axis) * factor; };
  return detail::built_in("biot_savart", {{0, f(2), -f(1)}, {-f(2), 0, f(0)}, {f(1), -f(0), 0}});
}

}  // namespace farfold

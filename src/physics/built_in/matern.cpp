#include "physics/built_in.hpp"

namespace farfold {

Kernel Kernel::matern(double nu, double length) {
  if (nu != 0.5 && nu != 1.5 && nu != 2.5) {
    detail::fail(ErrorCode::invalid_argument, "nu is ", nu, ", but must be 0.5, 1.5 or 2.5");
  }
  detail::require_positive("length", length);
  const Formula rate = std::sqrt(2 * nu) / Formula::parameter(length);
  const Formula s = rate * detail::distance();
  // An order's derivative by r^2 is a multiple of the order below. The rules of differentiation
  // would find that only as a difference that cancels.
  const auto with_slope = detail::FormulaAccess::with_slope;
  Formula k = exp(-s);
  if (nu > 1) k = with_slope((1 + s) * exp(-s), -rate * rate / 2 * k);
  if (nu > 2) k = with_slope((1 + s + s * s / 3) * exp(-s), -rate * rate / 6 * k);
  return detail::built_in("matern", k);
}

}  // namespace farfold

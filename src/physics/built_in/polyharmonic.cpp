#include "physics/built_in.hpp"

namespace farfold {

Kernel Kernel::polyharmonic(int k) {
  if (k < 1 || k > 3) {
    detail::fail(ErrorCode::invalid_argument, "k is ", k, ", but must be 1, 2 or 3");
  }
  const Formula r = detail::distance();
  return detail::built_in("polyharmonic", k == 2 ? r * r * log(r) : pow(r, k));
}

}  // namespace farfold

#pragma once

#include "farfold/cell.hpp"

namespace farfold::detail {

template <class A, class B>
FARFOLD_HOST_DEVICE constexpr A ceil_div(A value, B divisor) {
  return (value + static_cast<A>(divisor) - 1) / static_cast<A>(divisor);
}

template <class A, class B>
FARFOLD_HOST_DEVICE constexpr A round_up(A value, B multiple) {
  return ceil_div(value, multiple) * static_cast<A>(multiple);
}

}  // namespace farfold::detail

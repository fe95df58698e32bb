#include "physics/built_in.hpp"

namespace farfold {

Kernel Kernel::stokeslet() {
  const auto x = detail::coordinate;
  const Formula r = detail::distance();
  std::vector<std::vector<Formula>> rows(3);
  for (int i = 0; i < 3; ++i) {
    for (int j = 0; j < 3; ++j) rows[i].push_back((i == j ? 1 : 0) / r + x(i) * x(j) / pow(r, 3));
  }
  return detail::built_in("stokeslet", rows, {.family = detail::Family::stokeslet});
}

}  // namespace farfold

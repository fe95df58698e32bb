#include "physics/built_in.hpp"

namespace farfold {

Kernel Kernel::stresslet() {
  const auto x = detail::coordinate;
  const Formula r = detail::distance();
  std::vector<std::vector<Formula>> rows(3);
  for (int i = 0; i < 3; ++i) {
    for (int jk = 0; jk < 9; ++jk) rows[i].push_back(-6 * x(i) * x(jk / 3) * x(jk % 3) / pow(r, 5));
  }
  return detail::built_in("stresslet", rows);
}

}  // namespace farfold

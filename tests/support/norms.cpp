#include "support/norms.hpp"

#include <cmath>
#include <limits>

namespace farfold::test {

double relative_error(const std::vector<double>& values, const std::vector<double>& exact) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  if (values.size() != exact.size()) return infinity;
  // The squares of doubles need a wider range.
  long double error = 0;
  long double size = 0;
  for (std::size_t i = 0; i < values.size(); ++i) {
    const long double wanted = exact[i];
    error += (values[i] - wanted) * (values[i] - wanted);
    size += wanted * wanted;
  }
  if (!std::isfinite(error)) return infinity;
  return error == 0 ? 0 : static_cast<double>(std::sqrt(error / size));
}

}  // namespace farfold::test

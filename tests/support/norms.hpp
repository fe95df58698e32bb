#pragma once

#include <vector>

namespace farfold::test {

/// In the L2 norm. It is 0 for equal arrays, also of zeros, and infinite for a wrong length or a
/// value that is not finite.
double relative_error(const std::vector<double>& values, const std::vector<double>& exact);

}  // namespace farfold::test

#include <utility>

#include "operators/matrix.hpp"
#include "operators/offsets.hpp"
#include "operators/operator_set.hpp"
#include "operators/parallel.hpp"

namespace farfold::detail {

OperatorSet transposed(const OperatorSet& set) {
  OperatorSet result = set;
  std::swap(result.source, result.target);
  const std::ptrdiff_t modes = set.modes;
  parallel_for(offset_count, [&](int index) {
    const double* const reverse = &set.matrices[reversed_index(index) * modes * modes];
    copy_rows(transposed(MatrixView{reverse, set.modes, set.modes, modes}),
              &result.matrices[index * modes * modes], modes);
  });
  return result;
}

}  // namespace farfold::detail

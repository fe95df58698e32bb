#include "operators/symmetrise.hpp"

#include <algorithm>

#include "operators/matrix.hpp"
#include "operators/offsets.hpp"
#include "operators/parallel.hpp"

namespace farfold::detail {

OperatorSet symmetrised(const OperatorSet& set, Reciprocity symmetry) {
  const Space& space = set.source.space;
  // A kernel's own parity sets the classes of the two sides apart.
  const auto shift_of = [&](int component) {
    return space.parity[component] ^ set.target.space.parity[component];
  };
  for (int component = 0; set.has_parity && component < space.components; ++component) {
    if (shift_of(component) != shift_of(0)) return set;
  }

  OperatorSet result = set;
  const int modes = set.modes;
  result.source.vectors = set.target.vectors;
  for (std::size_t i = 0; symmetry == Reciprocity::conjugated && i < set.target.vectors.size();
       ++i) {
    if (i / space.nodes() % 2 != 0) result.source.vectors[i] *= -1;
  }
  for (int mode = 0; set.has_parity && mode < modes; ++mode)
    result.source.parity[mode] = set.target.parity[mode] ^ shift_of(0);
  // No method may leave out modes, which it would do differently on the two sides.
  result.rank = modes;

  const auto vectors = [&](const Basis& basis) {
    return MatrixView{basis.vectors.data(), modes, space.size(), space.size()};
  };
  const Matrix change = product(vectors(result.source), transposed(vectors(set.source)));
  const auto each_stored = [&](const auto& visit) {
    parallel_for(offset_count, [&](int offset) {
      const auto [matrix, mirror] = set.images[offset];
      if (mirror == 0) visit(offset, std::int64_t{matrix} * modes * modes);
    });
  };
  each_stored([&](int /*offset*/, std::int64_t first) {
    multiply(change, {&set.stored[first], modes, modes, modes}, &result.stored[first], modes);
  });
  const OperatorSet changed = result;
  each_stored([&](int offset, std::int64_t first) {
    std::vector<double> row(modes);
    for (int a = 0; a < modes; ++a) {
      changed.copy_row(reversed_index(offset), a, 0, row);
      for (int b = 0; b < modes; ++b) {
        double& entry = result.stored[first + std::int64_t{b} * modes + a];
        entry = (entry + row[b] / set.stored_scale) / 2;
      }
    }
  });
  return result;
}

}  // namespace farfold::detail

#include "fmm/far/basis.hpp"

#include <algorithm>
#include <vector>

#include "farfold/operators.hpp"
#include "operators/chebyshev.hpp"

namespace farfold::detail {

template <class Real>
StageBasis<Real>::StageBasis(int order) {
  const std::vector<double> nodes = chebyshev_nodes(order);
  lagrange.order = up.order = down.order = order;
  up.upward = true;
  for (int i = 0; i < order; ++i) lagrange.nodes[i] = static_cast<Real>(nodes[i]);
  for (int i = 0; i < order; ++i) {
    // From the rounded nodes, so that the polynomials still sum to 1.
    double product = 1;
    for (int j = 0; j < order; ++j) {
      if (j != i) product *= double{lagrange.nodes[i]} - lagrange.nodes[j];
    }
    lagrange.weights[i] = static_cast<Real>(1 / product);
    const std::vector<double> values = lagrange_polynomials(nodes, (nodes[i] - 1) / 2);
    for (int j = 0; j < order; ++j) {
      const int last = order - 1;
      up.matrices[0][i][j] = down.matrices[0][j][i] = up.matrices[1][last - i][last - j] =
          down.matrices[1][last - j][last - i] = static_cast<Real>(values[j]);
    }
  }
}

template <class Real>
void run_transfers(const Device& device, Transfer<Real> transfer, const Families& families,
                   const std::int32_t* parents, int first_level, Strided<Real> expansions,
                   Stream stream) {
  transfer.components = expansions.item_step / expansions.values;
  transfer.expansions = expansions;
  const int last_level = std::max(max_level, first_level);
  for (int step = first_level; step <= last_level; ++step) {
    const int level = transfer.upward ? last_level + first_level - step : step;
    transfer.cleared = transfer.overwrite && level == first_level ? families.level_begin[level] : 0;
    const std::int32_t first = families.level_begin[level] - transfer.cleared;
    transfer.families = families.level_begin[std::min(level, max_level) + 1] - first;
    if (transfer.families == 0) continue;
    transfer.parents = parents + first;
    transfer.children = families.cells.data() + 8 * std::int64_t{first};
    run_stage(device, transfer, stream);
  }
}

template struct StageBasis<float>;
template struct StageBasis<double>;
template void run_transfers(const Device&, Transfer<float>, const Families&, const std::int32_t*,
                            int, Strided<float>, Stream);
template void run_transfers(const Device&, Transfer<double>, const Families&, const std::int32_t*,
                            int, Strided<double>, Stream);

}  // namespace farfold::detail

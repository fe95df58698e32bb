#include "fmm/far/basis.hpp"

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
      up.matrix[i][j] = down.matrix[j][i] = static_cast<Real>(values[j]);
    }
  }
}

template <class Real>
void run_transfers(const Device& device, Transfer<Real> transfer, const Families& families,
                   const std::int32_t* parents, int first_level, Strided<Real> expansions,
                   Stream stream) {
  transfer.components = expansions.item_step / expansions.values;
  transfer.expansions = expansions;
  for (int step = first_level; step <= max_level; ++step) {
    const int level = transfer.upward ? max_level + first_level - step : step;
    const std::int64_t first = families.level_begin[level];
    transfer.families = families.level_begin[level + 1] - families.level_begin[level];
    if (transfer.families == 0) continue;
    transfer.parents = parents + first;
    transfer.children = families.cells.data() + 8 * first;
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

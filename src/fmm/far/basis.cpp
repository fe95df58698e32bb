#include "fmm/far/basis.hpp"

#include <vector>

#include "farfold/operators.hpp"
#include "operators/chebyshev.hpp"

namespace farfold::detail {

template <class Real>
StageBasis<Real>::StageBasis(int order) {
  const std::vector<double> nodes = chebyshev_nodes(order);
  lagrange_.order = up_.order = down_.order = order;
  up_.upward = true;
  for (int i = 0; i < order; ++i) lagrange_.nodes[i] = static_cast<Real>(nodes[i]);
  for (int i = 0; i < order; ++i) {
    // From the rounded nodes, so that the polynomials still sum to 1.
    double product = 1;
    for (int j = 0; j < order; ++j) {
      if (j != i) product *= double{lagrange_.nodes[i]} - lagrange_.nodes[j];
    }
    lagrange_.weights[i] = static_cast<Real>(1 / product);
    const std::vector<double> values = lagrange_polynomials(nodes, (nodes[i] - 1) / 2);
    for (int j = 0; j < order; ++j) {
      up_.matrix[i][j] = down_.matrix[j][i] = static_cast<Real>(values[j]);
    }
  }
}

template <class Real>
void run_transfers(const Device& device, Transfer<Real> transfer, const FamilyTable& table,
                   int first_level, int components, Strided<Real> expansions, Stream stream) {
  transfer.components = components;
  transfer.expansions = expansions;
  for (int step = first_level; step <= max_level; ++step) {
    const int level = transfer.upward ? max_level + first_level - step : step;
    const std::int64_t first = table.level_begin[level];
    transfer.families = table.level_begin[level + 1] - table.level_begin[level];
    if (transfer.families == 0) continue;
    transfer.parents = table.parents + first;
    transfer.children = table.children + 8 * first;
    run_stage(device, transfer, stream);
  }
}

template class StageBasis<float>;
template class StageBasis<double>;
template void run_transfers(const Device&, Transfer<float>, const FamilyTable&, int, int,
                            Strided<float>, Stream);
template void run_transfers(const Device&, Transfer<double>, const FamilyTable&, int, int,
                            Strided<double>, Stream);

}  // namespace farfold::detail

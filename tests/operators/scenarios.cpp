#include "operators/scenarios.hpp"

#include <cmath>
#include <numeric>

#include "operators/matrix.hpp"
#include "operators/operator_set.hpp"

namespace farfold::test {
namespace {

using detail::Matrix;
using detail::MatrixView;

/// Source cells are drawn from this many a scenario.
constexpr int pool_size = 256;

/// [cell][node]
Matrix multipole_pool(int order, const Scenario& scenario, Random& random) {
  Matrix pool(pool_size, order * order * order);
  for (int n = 0; n < pool_size * scenario.charges; ++n) {
    const Point place = scenario.place(random);
    const double charge = scenario.one_sign ? 1 : uniform(random);
    add_charge(order, place, charge, pool[n % pool_size]);
  }
  return pool;
}

std::span<const double> row_of(const Matrix& matrix, int row) {
  return {matrix[row], matrix[row + 1]};
}

double square(const Matrix& matrix, int row) {
  return std::inner_product(matrix[row], matrix[row + 1], matrix[row], 0.0);
}

bool in_list(int octant, const Offset& offset) {
  for (int slot = 0; slot < slot_count; ++slot) {
    if (slot_offset(octant, slot) == offset) return true;
  }
  return false;
}

}  // namespace

std::vector<double> measure_errors(const Operators& operators, int level, int rank,
                                   const std::vector<Scenario>& scenarios, int targets) {
  const auto [set, factor] = detail::OperatorsAccess::level(operators, level);
  const int nodes = set->source.space.nodes();
  const auto matrices = unfolded(*set, rank);
  const auto count = static_cast<int>(scenarios.size());
  const Matrix to_modes = detail::transposed({set->source.vectors.data(), rank, nodes, nodes});
  Random random(1);
  std::vector<Matrix> pools;
  std::vector<Matrix> modal_pools;
  for (const Scenario& scenario : scenarios) {
    pools.push_back(multipole_pool(set->source.space.order, scenario, random));
    modal_pools.push_back(product(pools.back(), to_modes));
  }

  // A row is one target of one scenario.
  Matrix exact(count * targets, nodes);
  Matrix modal(count * targets, rank);
  std::vector<double> pair_squares(count);
  for (int index = 0; index < offset_count; ++index) {
    const Offset offset = offset_at(index);
    Matrix sources(exact.rows(), nodes);
    Matrix modal_sources(exact.rows(), rank);
    for (int row = 0; row < exact.rows(); ++row) {
      if (!scenarios[row / targets].uses(offset) || !in_list(row % 8, offset)) continue;
      const auto cell = static_cast<int>(random() % pool_size);
      const double sign = scenarios[row / targets].one_sign || random() % 2 == 0 ? 1 : -1;
      detail::add_scaled(sign, row_of(pools[row / targets], cell), sources[row]);
      detail::add_scaled(sign, row_of(modal_pools[row / targets], cell), modal_sources[row]);
    }
    const std::vector<double> dense = operators.matrix(level, offset);
    const MatrixView small{&matrices[std::size_t{1} * index * rank * rank], rank, rank, rank};
    Matrix locals = product(sources, {dense.data(), nodes, nodes, nodes});
    for (double& value : locals.values()) value /= factor;
    detail::add_scaled(1, locals.values(), exact[0]);
    for (int row = 0; row < exact.rows(); ++row) pair_squares[row / targets] += square(locals, row);
    detail::add_scaled(1, product(modal_sources, small).values(), modal[0]);
  }
  Matrix difference = product(modal, {set->target.vectors.data(), rank, nodes, nodes});
  detail::add_scaled(-1, exact.values(), difference[0]);

  std::vector<double> errors;
  for (int scenario = 0; scenario < count; ++scenario) {
    double missed = 0;
    double size = 0;
    for (int row = scenario * targets; row < (scenario + 1) * targets; ++row) {
      missed += square(difference, row);
      size += square(exact, row);
    }
    // A few targets' locals vary widely in size. With random signs, the squares of the single pairs
    // have the same mean and far less scatter.
    errors.push_back(
        std::sqrt(missed / (scenarios[scenario].one_sign ? size : pair_squares[scenario])));
  }
  return errors;
}

}  // namespace farfold::test

#include <gtest/gtest.h>
#include <thrust/device_vector.h>

#include "m2l/variant.hpp"
#include "support/devices.hpp"

namespace farfold::test {
namespace {

TEST(ThrustVectors, HoldCellsAndExpansionsOn_cuda) {
  FARFOLD_NEED_GPU();
  const Problem problem(laplace_operators(), small_tree());
  const thrust::device_vector<Cell> cells = problem.sources;
  const thrust::device_vector<double> multipoles = problem.multipoles;
  thrust::device_vector<double> locals = Values(problem.local_count());

  const auto lists = Interactions::from_cells(cells);
  EXPECT_TRUE(lists.device().is_cuda());
  M2L<double> m2l(Device::cuda(), problem.operators, lists);
  m2l.apply(multipoles, locals);

  Values result(locals.size());
  thrust::copy(locals.begin(), locals.end(), result.begin());
  EXPECT_LT(worst_level_error(problem, result, reference_locals(problem)), 1e-3);
}

}  // namespace
}  // namespace farfold::test

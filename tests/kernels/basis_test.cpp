// The change of basis, with the tables of real operators, against products with the plain bases.

#include <cmath>
#include <limits>

#include "kernels/fixture.hpp"
#include "m2l/cpu/packed_basis.hpp"

namespace farfold::test {
namespace {

using namespace detail::cpu;
using detail::Side;

class Basis : public TargetTest {};

struct Shape {
  int order;
  bool folded;
  Side side;
  int cells;
  bool add;
};

const std::shared_ptr<const detail::OperatorSet>& operators_of(int order) {
  static std::shared_ptr<const detail::OperatorSet> sets[max_order + 1];
  if (!sets[order]) {
    sets[order] = detail::OperatorsAccess::level({Kernel::laplace(), 1, {order, 1e-3}}, 2).set;
  }
  return sets[order];
}

template <class Real>
void check_change(const Shape& shape) {
  const auto& set = operators_of(shape.order);
  const int rank = set->rank - 1;
  const int width = detail::round_up(rank, line_size<float>);
  const PackedBasis<Real> basis({Device::cpu(), set, shape.folded, false}, shape.side, rank, width);
  const auto [inputs, outputs] = basis.change().slots;

  SmallIntegers random;
  const auto from = random.array<Real>(shape.cells * inputs);
  auto to = random.array<Real>(shape.cells * outputs);
  const std::vector<Real> before = to.to_host();
  Array<std::byte> work(Device::cpu(), basis.change().slots.bytes(), "a test");
  std::fill_n(work.data(), work.size(), std::byte{0xff});
  std::vector<BasisRow<Real>> rows(shape.cells);
  for (int cell = 0; cell < shape.cells; ++cell) {
    rows[cell] = {from.data() + cell * inputs, to.data() + cell * outputs};
  }
  loops<Real>().change_basis(basis.change(), rows, shape.add, work.data());

  const auto entry = [&](int input, int output) {
    if (shape.side == Side::target) {
      return input < rank ? set->target(input, output) : 0;
    }
    return output < rank ? set->source(output, input) : 0;
  };
  for (int cell = 0; cell < shape.cells; ++cell) {
    for (int output = 0; output < outputs; ++output) {
      double sum = shape.add ? before[cell * outputs + output] : 0;
      double size = std::abs(sum);
      for (int input = 0; input < inputs; ++input) {
        sum += entry(input, output) * rows[cell].input[input];
        size += std::abs(entry(input, output) * rows[cell].input[input]);
      }
      // The usual bound on the rounding of a sum.
      ASSERT_NEAR(rows[cell].output[output], sum,
                  inputs * std::numeric_limits<Real>::epsilon() * size)
          << "order " << shape.order << ", cell " << cell << ", output " << output;
    }
  }
}

/// Odd orders have nodes on the mirrors, and order 2 has fewer nodes than a vector has lanes.
void check_all_shapes(bool folded, Side side) {
  for (const int order : {2, 3, 4, 5}) {
    for (const int cells : {1, 16, 19}) {
      for (const bool add : {false, true}) {
        check_change<float>({order, folded, side, cells, add});
        check_change<double>({order, folded, side, cells, add});
      }
    }
  }
}

TEST_P(Basis, CompressesWithoutParity) { check_all_shapes(false, Side::source); }
TEST_P(Basis, CompressesClassByClass) { check_all_shapes(true, Side::source); }
TEST_P(Basis, ExpandsWithoutParity) { check_all_shapes(false, Side::target); }
TEST_P(Basis, ExpandsClassByClass) { check_all_shapes(true, Side::target); }

FARFOLD_ON_EVERY_TARGET(Basis);

}  // namespace
}  // namespace farfold::test

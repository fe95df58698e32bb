#include <gmock/gmock.h>

#include <array>
#include <cmath>
#include <random>
#include <vector>

#include "folding.hpp"
#include "operators/operator_set.hpp"
#include "support/kernels.hpp"

namespace farfold::detail {
namespace {

/// [octant or class][mode]
using Family = std::array<std::vector<double>, 8>;
/// A parent and its 26 neighbours, numbered by `neighbour_index`.
using Neighbourhood = std::array<Family, 27>;

double sign(int a, int b) { return sign_flips(a, b) ? -1 : 1; }

Family zero_family(int rank) {
  Family family;
  family.fill(std::vector<double>(rank));
  return family;
}

Family sum_over_lists(const OperatorSet& set, int rank, const Neighbourhood& x) {
  const auto matrices = unfolded(set, rank);
  Family y = zero_family(rank);
  for (int target = 0; target < 8; ++target) {
    for (int slot = 0; slot < slot_count; ++slot) {
      const int index = offset_index(slot_offset(target, slot));
      if (index < 0) continue;
      const Cell cell{0, slot / 36, slot / 6 % 6, slot % 6};
      const auto& source = x[9 * (cell.x / 2) + 3 * (cell.y / 2) + cell.z / 2][octant(cell)];
      for (int a = 0; a < rank; ++a) {
        for (int b = 0; b < rank; ++b) {
          y[target][b] += source[a] * matrices[(index * rank + a) * rank + b];
        }
      }
    }
  }
  return y;
}

/// Mode a of class j of a term's input.
double term_input(const OperatorSet& set, const Neighbourhood& x, int axes, int odd, int j, int a) {
  double sum = 0;
  for (int s = 0; s < 8; ++s) {
    if ((s & ~axes) != 0) continue;
    for (int o = 0; o < 8; ++o) {
      sum += sign(s, odd) * sign(o, j ^ set.source.parity[a]) * x[neighbour_index(axes, s)][o][a];
    }
  }
  return sum;
}

Family sum_folded(const OperatorSet& set, int rank, const Neighbourhood& x) {
  const int strips = (rank + folded_columns - 1) / folded_columns;
  std::vector<std::array<Strip, 8 * term_count>> entries(rank * strips);
  for (int i = 0; i < rank * strips; ++i) {
    fold_rows(set, i / strips, i % strips * folded_columns, entries[i]);
  }
  Family classes = zero_family(rank);
  for (int i = 0; i < 8; ++i) {
    for (int term = 8; term < 64; ++term) {
      const int axes = term / 8;
      const int odd = term % 8;
      if ((odd & ~axes) != 0) continue;
      for (int a = 0; a < rank; ++a) {
        const double input = term_input(set, x, axes, odd, i ^ odd, a);
        const int matrix = i * term_count + term_index(axes, odd);
        for (int b = 0; b < rank; ++b) {
          classes[i][b] +=
              input * entries[a * strips + b / folded_columns][matrix][b % folded_columns];
        }
      }
    }
  }
  Family y = zero_family(rank);
  for (int o = 0; o < 8; ++o) {
    for (int i = 0; i < 8; ++i) {
      for (int b = 0; b < rank; ++b) {
        y[o][b] += sign(o, i ^ set.target.parity[b]) * classes[i][b];
      }
    }
  }
  return y;
}

void expect_exact_folding(const OperatorSet& set, int rank) {
  std::mt19937_64 random(rank);
  std::uniform_real_distribution<double> uniform(-1, 1);
  Neighbourhood x;
  for (Family& family : x) {
    family = zero_family(rank);
    for (std::vector<double>& child : family) {
      for (double& value : child) value = uniform(random);
    }
  }
  const Family expected = sum_over_lists(set, rank, x);
  const Family actual = sum_folded(set, rank, x);
  for (int o = 0; o < 8; ++o) {
    // Only rounding differs: up to 189 * 64 additions to sums below 50, each off by up to 4e-15,
    // wander by about 4e-13.
    EXPECT_THAT(actual[o], testing::Pointwise(testing::DoubleNear(1e-12), expected[o]));
  }
}

TEST(Fold, EqualsTheSumOverListsForEvenAndOddKernels) {
  for (const Kernel& kernel : {Kernel::laplace(), test::dipole_kernel(), test::shear_kernel()}) {
    for (const int order : {2, 3, 4}) {
      SCOPED_TRACE(kernel.traits().name + " at order " + std::to_string(order));
      const auto set = OperatorsAccess::level(Operators(kernel, 1, {order, 1e-3}), 3).set;
      expect_exact_folding(*set, set->modes);
      expect_exact_folding(*set, 5);
    }
  }
}

}  // namespace
}  // namespace farfold::detail

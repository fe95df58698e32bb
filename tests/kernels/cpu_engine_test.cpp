// What the CPU's engines promise on every instruction set, which the tests of `M2L` see on one.

#include <omp.h>

#include <cmath>

#include "farfold/farfold.hpp"
#include "kernels/fixture.hpp"
#include "m2l/cpu/pruning.hpp"

namespace farfold::test {
namespace {

class CpuEngine : public TargetTest {};

constexpr std::array methods{Method::folded, Method::gemm};

/// A third of the cells in a part of level 4, so that tasks, tiles and families are all uneven.
struct SparseLevel {
  explicit SparseLevel(OperatorOptions options) : operators(Kernel::laplace(), 1, options) {
    std::mt19937 random(1);
    std::uniform_real_distribution<double> uniform(-1, 1);
    for (int i = 0; i < 12 * 8 * 6; ++i) {
      if (random() % 3 != 0) continue;
      cells.push_back({4, i / 48, i / 6 % 8, i % 6});
      add_multipole({uniform(random), uniform(random), uniform(random)}, uniform(random));
    }
  }

  void add_multipole(const std::array<double, 3>& place, double charge) {
    const int order = operators.order();
    const std::vector<double> roots = chebyshev_nodes(order);
    for (int node = 0; node < operators.nodes(); ++node) {
      double value = charge;
      for (int axis = 2, rest = node; axis >= 0; --axis, rest /= order) {
        const double own = roots[rest % order];
        for (const double root : roots)
          value *= root == own ? 1 : (place[axis] - root) / (own - root);
      }
      multipoles.push_back(value);
    }
  }

  /// The locals of the multipoles times `size`, over `size`.
  template <class Real>
  [[nodiscard]] std::vector<double> locals(M2LOptions options, double size = 1) const {
    std::vector<Real> in(multipoles.size());
    std::vector<Real> out(multipoles.size());
    for (std::size_t i = 0; i < in.size(); ++i) in[i] = size * multipoles[i];
    M2L<Real>(Device::cpu(), operators, Interactions::from_cells(cells), options).apply(in, out);
    std::vector<double> result(out.size());
    for (std::size_t i = 0; i < out.size(); ++i) result[i] = out[i] / size;
    return result;
  }

  Operators operators;
  std::vector<Cell> cells;
  std::vector<double> multipoles;
};

double relative_error(const std::vector<double>& values, const std::vector<double>& exact) {
  double error = 0;
  double size = 0;
  for (std::size_t i = 0; i < exact.size(); ++i) {
    error += std::pow(values[i] - exact[i], 2);
    size += std::pow(exact[i], 2);
  }
  return std::sqrt(error / size);
}

TEST_P(CpuEngine, FoldedEqualsGemmToRoundingWithoutReducedPrecision) {
  const SparseLevel level({5, 1e-4});
  EXPECT_LT(relative_error(level.locals<double>({Method::folded, false}),
                           level.locals<double>({Method::gemm, false})),
            1e-14);
}

TEST_P(CpuEngine, MeetsTheToleranceOnAnyScale) {
  for (const double tolerance : {1e-4, 1e-9}) {
    const SparseLevel level({5, tolerance});
    const std::vector<double> exact = level.locals<double>({Method::reference});
    for (const Method method : methods) {
      SCOPED_TRACE(to_string(method));
      for (const double size : {1e-200, 1e200}) {
        EXPECT_LT(relative_error(level.locals<double>({method}, size), exact), tolerance) << size;
      }
      if (tolerance < 1e-6) continue;
      for (const double size : {1e-30, 1e30}) {
        EXPECT_LT(relative_error(level.locals<float>({method}, size), exact), tolerance) << size;
      }
    }
  }
}

TEST_P(CpuEngine, GivesTheSameBitsWithAnyNumberOfThreads) {
  const SparseLevel level({5, 1e-4});
  const int usual = omp_get_max_threads();
  for (const Method method : methods) {
    const auto locals_with = [&](int threads) {
      omp_set_num_threads(threads);
      auto locals = std::pair(level.locals<float>({method}), level.locals<double>({method}));
      omp_set_num_threads(usual);
      return locals;
    };
    const auto alone = locals_with(1);
    for (const int threads : {2, 3, 7}) {
      EXPECT_TRUE(locals_with(threads) == alone) << to_string(method) << ", " << threads;
    }
  }
}

TEST_P(CpuEngine, PassesOnANanWhoseBitsAreAllSet) {
  SparseLevel level({5, 1e-4});
  level.cells = {{4, 0, 0, 0}, {4, 3, 3, 3}};
  level.multipoles.resize(2 * 125);
  level.multipoles[62] = std::bit_cast<double>(~std::uint64_t{0});
  for (const Method method : methods) {
    for (const auto& locals : {level.locals<float>({method}), level.locals<double>({method})}) {
      for (int node = 0; node < 125; ++node) ASSERT_TRUE(std::isnan(locals[125 + node]));
    }
  }
}

FARFOLD_ON_EVERY_TARGET(CpuEngine);

TEST(Pruning, NestsItsFormatsAndKeepsFewerEntriesThanTruncation) {
  using namespace detail::cpu;
  const auto set = detail::OperatorsAccess::level({Kernel::laplace(), 1, {7, 1e-7}}, 2).set;
  for (const bool folded : {false, true}) {
    const Pruning pruning = prune<double>({Device::cpu(), set, folded, true}, true);
    ASSERT_FALSE(pruning.doubles.empty() || pruning.floats.empty() || pruning.bfloats.empty());
    std::size_t entries = 0;
    for (std::size_t group = 0; group < pruning.bfloats.size(); ++group) {
      for (int strip = 0; strip * pruned_columns < set->modes; ++strip) {
        const int depth = depth_of(pruning.bfloats, group, strip);
        EXPECT_LE(depth_of(pruning.doubles, group, strip), depth_of(pruning.floats, group, strip));
        EXPECT_LE(depth_of(pruning.floats, group, strip), depth);
        EXPECT_LE(depth_of(pruning.bfloats, group, strip + 1), depth);
        EXPECT_LE(depth, pruning.rank);
        entries += depth * pruned_columns;
      }
    }
    EXPECT_LT(entries, pruning.bfloats.size() * set->rank * set->rank);
  }
}

}  // namespace
}  // namespace farfold::test

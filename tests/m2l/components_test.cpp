// Vector and complex kernels.

#include <gmock/gmock.h>

#include <cmath>
#include <complex>
#include <numeric>
#include <span>
#include <utility>

#include "farfold/formula.hpp"
#include "m2l/variant.hpp"
#include "support/devices.hpp"
#include "support/errors.hpp"

namespace farfold::test {
namespace {

constexpr int order = 3;
constexpr int nodes = order * order * order;
constexpr double tolerance = 1e-3;

/// From three complex components to two, with parity.
FormulaMatrix ripples(const Formula& x, const Formula& y, const Formula& z) {
  const Formula r = sqrt(x * x + y * y + z * z);
  const Formula wave = exp(std::complex(-0.5, 4.0) * r) / r;
  return {{wave, x * y * wave, z / r}, {x * conj(wave), y / r, 0}};
}

/// The last two are complex.
const std::vector<Operators>& all_operators() {
  static const std::vector<Operators> all = [] {
    std::vector<Operators> made;
    for (const Kernel& kernel : {Kernel::stokeslet(), Kernel::stresslet(), Kernel::biot_savart(0.1),
                                 Kernel::helmholtz({5, 0.5}), trace_kernel(ripples)}) {
      made.emplace_back(kernel, 1.5, OperatorOptions{order, tolerance});
    }
    return made;
  }();
  return all;
}

Cells some_cells() { return block({3, 1, 0, 2}, 5); }

/// What all sources add at one node of a target, straight from the kernel.
std::vector<std::complex<double>> direct_locals(const Problem& problem, std::size_t target, int l) {
  const Kernel& kernel = problem.operators.kernel();
  const std::vector<double> roots = chebyshev_nodes(order);
  const auto number = [&](const double* values, std::size_t i) {
    return kernel.is_complex() ? std::complex(values[2 * i], values[2 * i + 1]) : values[i];
  };
  const int sources = kernel.source_components();
  std::vector<std::complex<double>> sums(kernel.target_components());
  const Pairs pairs = standard_pairs(problem.sources, {problem.targets[target]});
  for (const std::int64_t source : pairs.sources) {
    const Offset d = offset_between(problem.targets[target], problem.sources[source]);
    for (int m = 0; m < nodes; ++m) {
      const auto along = [&](int step, int cells) {
        return ((roots[l / step % order] - roots[m / step % order]) / 2 - cells) * 1.5 / 8;
      };
      const Values k = kernel.values(along(order * order, d.x), along(order, d.y), along(1, d.z));
      for (std::size_t i = 0; i < sums.size() * sources; ++i) {
        sums[i / sources] +=
            number(k.data(), i) *
            number(problem.multipoles.data(), (source * sources + i % sources) * nodes + m);
      }
    }
  }
  return sums;
}

TEST(ComponentLayout, IsComponentByComponentWithComplexValuesInterleaved) {
  for (const Operators& operators : all_operators()) {
    const Problem problem(operators, some_cells());
    const Values locals = reference_locals(problem);
    const bool complex = operators.kernel().is_complex();
    for (const auto& [target, node] : {std::pair{0, 5}, {77, 21}}) {
      const auto expected = direct_locals(problem, target, node);
      for (std::size_t t = 0; t < expected.size(); ++t) {
        const std::size_t i = (target * expected.size() + t) * nodes + node;
        const auto found = complex ? std::complex(locals[2 * i], locals[2 * i + 1]) : locals[i];
        EXPECT_LT(std::abs(found - expected[t]), 1e-11 * std::abs(expected[t]))
            << operators.kernel().traits().name;
      }
    }
  }
}

class Components : public VariantTest {};

TEST_P(Components, MatchTheReference) {
  for (const Operators& operators : all_operators()) {
    SCOPED_TRACE(operators.kernel().traits().name);
    expect_like_reference({operators, some_cells()});
  }
}

TEST_P(Components, HaveTheAdjointAsTheirTranspose) {
  for (const Operators& operators : all_operators()) {
    SCOPED_TRACE(operators.kernel().traits().name);
    const Problem problem(operators, some_cells(), block({3, 2, 2, 2}, 4));
    Variant variant = GetParam();
    variant.options.host_arrays = true;
    Plan plan(variant, problem);
    const Values y = plan.far_field(problem);
    const Values back = plan.apply(y, Values(problem.multipoles.size()), {},
                                   {.transposed = true, .scattered = true});
    const bool exact = !variant.compresses() || !variant.options.reduced_precision;
    EXPECT_NEAR(std::inner_product(back.begin(), back.end(), problem.multipoles.begin(), 0.0) /
                    std::inner_product(y.begin(), y.end(), y.begin(), 0.0),
                1, exact ? 10 * variant.rounding() : tolerance);
  }
}

TEST_P(Components, CommuteWithTheImaginaryUnit) {
  const auto times_i = [](Values values) {
    for (std::size_t i = 0; i < values.size(); i += 2) {
      values[i] = -std::exchange(values[i + 1], values[i]);
    }
    return values;
  };
  const Variant& variant = GetParam();
  for (const Operators& operators : std::span(all_operators()).last(2)) {
    Problem problem(operators, some_cells());
    Plan plan(variant, problem);
    const Values expected = times_i(plan.far_field(problem));
    problem.multipoles = times_i(problem.multipoles);
    const bool exact = !variant.compresses() || !variant.options.reduced_precision;
    EXPECT_LT(relative_error(plan.far_field(problem), expected),
              exact ? 10 * variant.rounding() : tolerance);
  }
}

FARFOLD_FOR_EACH_VARIANT(Components);

class ComponentSweep : public DeviceTest {};

TEST_P(ComponentSweep, MeetsTheToleranceAtHigherOrders) {
  for (const auto& [kernel, options] : {std::pair{Kernel::stokeslet(), OperatorOptions{7, 2e-6}},
                                        {Kernel::helmholtz(20), {8, 1e-5}},
                                        {Kernel::stresslet(), {5, 1e-4}},
                                        {Kernel::biot_savart(0), {6, 1e-5}}}) {
    const Problem problem(Operators(kernel, 1, options), block({3, 1, 0, 2}, 4));
    const Values expected = reference_locals(problem);
    for (const Variant& variant : compressed_variants(device(), problem.operators)) {
      EXPECT_LT(relative_error(Plan(variant, problem).far_field(problem), expected),
                options.tolerance)
          << kernel.traits().name << ", " << variant;
    }
  }
}

FARFOLD_ON_EACH_DEVICE(ComponentSweep);

}  // namespace
}  // namespace farfold::test

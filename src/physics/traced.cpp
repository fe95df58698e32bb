#include "physics/traced.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/fail.hpp"
#include "core/memo.hpp"
#include "farfold/functor.hpp"
#include "formula/interpreter.hpp"
#include "formula/limits.hpp"
#include "formula/symbolic.hpp"
#include "physics/evaluate.hpp"
#include "physics/strain_entry.hpp"
#include "physics/symmetries.hpp"

namespace farfold {
namespace {

using detail::FormulaAccess;
using detail::KernelAccess;
using detail::Symbolic;

/// Where the formula gives 0 / 0 at r = 0, a regular kernel has its limit.
KernelAccess::Evaluate values_of(const std::shared_ptr<const Symbolic>& formula) {
  return [formula, program = formula->values()](const double* x, const double* y, const double* z,
                                                std::size_t count, double* values) {
    interpret_values(program, x, y, z, count, values);
    if (count != 1 || *x != 0 || *y != 0 || *z != 0) return;
    const std::span entries(values, program.outputs);
    if (std::ranges::none_of(entries, [](double value) { return std::isnan(value); })) return;
    if (is_singular(formula->plain())) return;
    std::ranges::fill(entries, 0);
    for (const auto& [output, input, value] : formula->limits({})) {
      entries[output * formula->plain().inputs + input] = value;
    }
  };
}

void require_function(bool is_given) {
  if (!is_given) detail::fail(ErrorCode::invalid_argument, "the function to trace is empty");
}

}  // namespace

Kernel detail::from_formula(const FormulaMatrix& formula, KernelTraits traits, KernelShape shape,
                            bool as_written) {
  const RealMatrix matrix(formula);
  shape.sources = matrix.columns;
  shape.targets = matrix.rows;
  shape.is_complex = matrix.is_complex;
  shape.is_reciprocal = matrix.is_reciprocal();
  shape.formula = std::make_shared<const Symbolic>(matrix, as_written);
  KernelAccess::Evaluate values = values_of(shape.formula);
  find_symmetries(entries_of(shape.formula->plain()), values, traits, shape);
  return KernelAccess::make(shape, std::move(traits), std::move(values));
}

Kernel detail::with_code(Kernel kernel, Direct code) {
  KernelShape shape = KernelAccess::shape(kernel);
  // The compiled functor has no series.
  if (shape.formula->core(0, Precision::full) || shape.formula->core(0, Precision::single)) {
    return kernel;
  }
  shape.code = std::make_shared<const Direct>(std::move(code));
  return KernelAccess::with_shape(kernel, shape);
}

Kernel detail::strain_of(const Kernel& kernel) {
  const auto differentiate = [](const PairFormula& plain) {
    PairFormula pair = derive(plain, identity_matrix, {.derivatives = 1}, false);
    const Ids field = std::exchange(pair.outputs, Ids(9));
    for (int i = 0; i < 9; ++i) {
      pair.outputs[strain_entry(i / 3, i % 3)] =
          pair.graph.product(pair.graph.variable(i / 3), field[1 + i % 3]);
    }
    return pair;
  };
  const auto formula =
      std::make_shared<const Symbolic>(*KernelAccess::shape(kernel).formula, +differentiate);
  return KernelAccess::make({.targets = 9, .formula = formula}, {.name = kernel.traits().name},
                            values_of(formula));
}

Kernel detail::as_slope_of(const Kernel& kernel, const Kernel& slope) {
  KernelShape shape = KernelAccess::shape(slope);
  const auto& formula = KernelAccess::shape(kernel).formula;
  shape.omits_zero = is_singular(formula->plain());
  return KernelAccess::with_shape(slope, shape);
}

std::string detail::identity(const Kernel& kernel) {
  const KernelShape& shape = KernelAccess::shape(kernel);
  const auto& [name, homogeneity, parity, at_zero] = kernel.traits();
  std::string key =
      key_of(name, homogeneity, parity, at_zero, shape.is_complex, shape.source_parity,
             shape.target_parity, shape.family, shape.kappa, shape.is_reciprocal,
             shape.wavenumber.real(), shape.wavenumber.imag(), shape.code.get(),
             shape.formula->is_as_written(), shape.omits_zero, shape.anisotropy != nullptr);
  if (const auto& anisotropy = shape.anisotropy) {
    return key + key_of(anisotropy->matrix) + identity(anisotropy->base);
  }
  for (const PairFormula* pair : {&shape.formula->plain(), &shape.formula->general()}) {
    key += key_of(pair->inputs, pair->outputs, pair->graph.size());
    for (Id id = 0; id < pair->graph.size(); ++id) {
      const Graph::Node& node = pair->graph[id];
      add_to_key(key, node.op);
      add_to_key(key, node.a);
      add_to_key(key, node.b);
      add_to_key(key, node.value);
    }
  }
  return key;
}

Kernel trace_kernel(const std::function<FormulaMatrix(const Formula& x, const Formula& y,
                                                      const Formula& z)>& function,
                    KernelTraits traits) {
  require_function(function != nullptr);
  const auto named = FormulaAccess::variable;
  return detail::from_formula(function(named(0), named(1), named(2)), std::move(traits));
}

Kernel trace_radial_kernel(const std::function<FormulaMatrix(const Formula& r)>& function,
                           KernelTraits traits) {
  require_function(function != nullptr);
  const Formula r = sqrt(FormulaAccess::variable(detail::variable::square));
  return detail::from_formula(function(r), std::move(traits));
}

}  // namespace farfold

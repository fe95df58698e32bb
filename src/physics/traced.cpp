#include "physics/traced.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/fail.hpp"
#include "farfold/functor.hpp"
#include "formula/interpreter.hpp"
#include "formula/limits.hpp"
#include "formula/symbolic.hpp"
#include "physics/evaluate.hpp"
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

// Kernels from formulas.

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <ranges>
#include <utility>
#include <vector>

#include "core/fail.hpp"
#include "farfold/functor.hpp"
#include "formula/interpreter.hpp"
#include "formula/symbolic.hpp"
#include "physics/evaluate.hpp"

namespace farfold {
namespace {

using detail::FormulaAccess;
using Point = std::array<double, 3>;

/// A scalar pair's values on the host.
class PairValues {
 public:
  explicit PairValues(detail::PairFormula pair) : pair_(std::move(pair)) {
    pair_.outputs = pair_.graph.substitute(
        pair_.outputs, {{detail::variable::first_input, pair_.graph.constant(1)}});
    pair_.inputs = 0;
    order_ = pair_.graph.needed(pair_.outputs);
    program_ = make_program(pair_, true);
  }

  /// With the standard library's functions, which hold over their whole ranges.
  double operator()(const Point& r) const {
    const std::array variables{r[0], r[1], r[2], r[0] * r[0] + r[1] * r[1] + r[2] * r[2]};
    return pair_.graph.evaluate(order_, variables)[pair_.outputs[0]];
  }

  void operator()(const double* x, const double* y, const double* z, std::size_t count,
                  double* values) const {
    if (count == 1) {
      *values = (*this)({*x, *y, *z});
    } else {
      interpret_values(program_, x, y, z, count, values);
    }
  }

 private:
  detail::PairFormula pair_;
  detail::Ids order_;
  detail::Program program_;
};

/// A scalar kernel's values: its formula's, and near r = 0 perhaps those of its series.
class Values {
 public:
  explicit Values(const detail::Symbolic& kernel) : formula_(kernel.plain()) {
    const std::optional<detail::Core>& core = kernel.core(0, detail::Precision::full);
    if (!core) return;
    radius_ = core->radius;
    matrix_ = core->matrix;
    series_.emplace(derive_within(radius_, core->pair, matrix_, {}));
  }

  double operator()(const Point& r) const {
    double value = 0;
    (*this)(&r[0], &r[1], &r[2], 1, &value);
    return value;
  }

  void operator()(const double* x, const double* y, const double* z, std::size_t count,
                  double* values) const {
    const auto is_inside = [&](std::size_t i) {
      double square = 0;
      for (const auto& [a, b, c] : matrix_) square += std::pow(a * x[i] + b * y[i] + c * z[i], 2);
      return square < radius_ * radius_ && (x[i] != 0 || y[i] != 0 || z[i] != 0);
    };
    formula_(x, y, z, count, values);
    if (!series_ || std::ranges::none_of(std::views::iota(std::size_t{0}, count), is_inside))
      return;
    std::vector<double> near(count);
    (*series_)(x, y, z, count, near.data());
    for (std::size_t i = 0; i < count; ++i) values[i] = is_inside(i) ? near[i] : values[i];
  }

 private:
  PairValues formula_;
  std::optional<PairValues> series_;
  double radius_ = 0;
  detail::Matrix3 matrix_{};
};

Kernel with_values(const std::shared_ptr<const Values>& values, KernelTraits traits) {
  const auto evaluate = [values](auto... arguments) { (*values)(arguments...); };
  return detail::KernelAccess::make({}, std::move(traits), evaluate);
}

/// Points in all directions, at lengths from 2^-60 to 2^60 and most of them near 1.
std::vector<Point> probes() {
  constexpr int count = 240;
  constexpr std::array steps{0.8191725133961645, 0.6710436067037893, 0.5497004779019703};
  std::vector<Point> points(count);
  for (int i = 0; i < count; ++i) {
    const double place = 2.0 * i / (count - 1) - 1;
    const double length = std::exp2(60 * place * std::abs(place));
    for (int axis = 0; axis < 3; ++axis) {
      points[i][axis] = length * (2 * std::fmod((i + 1) * steps[axis], 1.0) - 1);
    }
  }
  return points;
}

/// Whether K(moved(r)) = factor K(r) wherever both are in range, and that is often enough.
template <class Move>
bool holds(const Values& kernel, const Move& moved, double factor) {
  int evidence = 0;
  for (const Point& r : probes()) {
    const double implied = factor * kernel(r);
    const double found = kernel(moved(r));
    if (std::isnan(implied) != std::isnan(found)) return false;
    const double size = std::max(std::abs(implied), std::abs(found));
    if (!(size > 1e-200 && size < 1e200)) continue;
    if (std::abs(found - implied) > 1e-12 * size) return false;
    ++evidence;
  }
  return evidence >= 8;
}

Parity probe_parity(const Values& kernel, int axis) {
  const auto mirrored = [axis](Point r) {
    r[axis] = -r[axis];
    return r;
  };
  if (holds(kernel, mirrored, 1)) return Parity::even;
  return holds(kernel, mirrored, -1) ? Parity::odd : Parity::none;
}

/// The degree that the formula's structure shows, or NaN. Probes alone could miss a narrow feature,
/// which would then appear at every level.
double structural_degree(const detail::PairFormula& pair) {
  using detail::Op;
  const detail::Graph& graph = pair.graph;
  std::vector<double> degrees(graph.size());
  for (const detail::Id id : graph.needed(pair.outputs)) {
    const auto& node = graph[id];
    const double a = node.a == detail::Graph::none ? 0 : degrees[node.a];
    const double b = node.b == detail::Graph::none ? 0 : degrees[node.b];
    double& degree = degrees[id];
    if (node.op == Op::variable && !node.linear) {
      degree = node.value == detail::variable::square ? 2 : 1;
    } else if (node.op == Op::multiply) {
      degree = a + b;
    } else if (node.op == Op::power) {
      degree = a * graph[node.b].value;
    } else if (node.op == Op::where_positive) {
      degree = std::isnan(a) ? a : b;
    } else if (node.op == Op::abs || (node.b != detail::Graph::none && graph.is(node.b, 0))) {
      degree = a;
    } else if (node.b != detail::Graph::none && graph.is(node.a, 0)) {
      degree = b;
    } else {
      // The two sides of a sum must agree, and the argument of a function must have degree 0.
      degree = std::abs(a - b) < 1e-14 ? b : NAN;
    }
  }
  return degrees[pair.outputs[0]];
}

std::optional<double> probe_homogeneity(const Values& kernel, double degree) {
  // A power of 2 scales a point without rounding, which a kernel's zeros would magnify.
  const auto doubled = [](const Point& r) { return Point{2 * r[0], 2 * r[1], 2 * r[2]}; };
  if (std::isnan(degree) || !holds(kernel, doubled, std::exp2(degree))) return std::nullopt;
  return degree;
}

Kernel from_formula(const Formula& formula, KernelTraits traits, bool radial) {
  auto direct = std::make_shared<detail::Direct>();
  direct->formula = detail::Symbolic::of(formula);
  const auto values = std::make_shared<const Values>(*direct->formula);
  for (int axis = 0; axis < 3; ++axis) {
    if (traits.parity[axis] != Parity::none) continue;
    traits.parity[axis] = radial ? Parity::even : probe_parity(*values, axis);
  }
  if (!traits.homogeneity) {
    traits.homogeneity = probe_homogeneity(*values, structural_degree(direct->formula->plain()));
  }
  return detail::with_direct(with_values(values, std::move(traits)), std::move(direct));
}

template <class Function>
Function given(Function function) {
  if (!function) detail::fail(ErrorCode::invalid_argument, "the function to trace is empty");
  return function;
}

}  // namespace

Kernel detail::with_formula(
    Kernel kernel, Direct direct,
    const std::function<Formula(const Formula (&r)[3], const Formula& square)>& function) {
  const auto named = FormulaAccess::variable;
  direct.formula = Symbolic::of(function({named(0), named(1), named(2)}, named(variable::square)));
  // The compiled functor has no series, so the formula serves whatever needs one.
  const auto needs_series = [&](int derivatives) {
    return direct.formula->core(derivatives, Precision::full) ||
           direct.formula->core(derivatives, Precision::single);
  };
  if (needs_series(1)) direct.compiled_derivatives = 0;
  if (needs_series(0)) {
    direct.on_cpu = nullptr;
    direct.on_cuda = nullptr;
    kernel = with_values(std::make_shared<const Values>(*direct.formula), kernel.traits());
  }
  return with_direct(std::move(kernel), std::make_shared<const Direct>(std::move(direct)));
}

Kernel trace_kernel(
    const std::function<Formula(const Formula& x, const Formula& y, const Formula& z)>& function,
    KernelTraits traits) {
  const auto named = FormulaAccess::variable;
  return from_formula(given(function)(named(0), named(1), named(2)), std::move(traits), false);
}

Kernel trace_radial_kernel(const std::function<Formula(const Formula& r)>& function,
                           KernelTraits traits) {
  return from_formula(given(function)(sqrt(FormulaAccess::variable(detail::variable::square))),
                      std::move(traits), true);
}

}  // namespace farfold

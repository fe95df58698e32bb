#pragma once

#include <optional>

#include "fmm/product/evaluator.hpp"
#include "fmm/sums/summation.hpp"

namespace farfold::detail {

/// The potential, the gradient and the Hessian.
inline constexpr int field_count = 3;

/// Where a field's values begin among those of a component.
FARFOLD_HOST_DEVICE constexpr int field_begin(int field) { return field_values(field - 1); }

/// One right-hand side of a call, with the caller's arrays on the device.
template <class Real>
struct Sum {
  Sum(const Call& whole, const SourceValues<Real>& inputs, const FieldValues<Real>& outputs)
      : call(whole), sources(inputs), fields(outputs), shape(shape_of(inputs, outputs)) {
    sources.order = call.from().order.data();
    fields.order = call.to().order.data();
    shape.transposed = call.direction == Direction::transposed;
  }

  /// That a target receives.
  [[nodiscard]] int values() const { return fields.components * shape.outputs(); }

  [[nodiscard]] const Strided<Real>& field(int index) const {
    return index == 0 ? fields.potential : index == 1 ? fields.gradient : fields.hessian;
  }

  /// The exact sums at `count` targets. `places` has theirs along the curve, unless they are all.
  [[nodiscard]] DirectProblem at(const Point* targets, std::int64_t count,
                                 const std::int32_t* places = nullptr) const {
    DirectProblem problem{call.from().points, targets,           count, shape,
                          values(),           call.exclude_self, places};
    problem.is_dense = &call.from() == &call.to() && problem.sources.size > 1000;
    return problem;
  }

  const Call& call;
  SourceValues<Real> sources;
  /// The same inputs in the tree's order, which are quicker to read. They last until the next run.
  std::optional<SourceValues<Real>> gathered;
  FieldValues<Real> fields;
  DirectShape shape;
};

}  // namespace farfold::detail

#include "fmm/arrays/arguments.hpp"

#include <algorithm>
#include <array>

#include "core/fail.hpp"
#include "physics/evaluate.hpp"

namespace farfold::detail {
namespace {

template <class T>
ExpansionArray at_points(std::string_view name, ArrayView<T> view, const End& end) {
  ExpansionArray array(name, view, end.points * end.components.count, 1);
  array.per_point = end.components.count;
  return array;
}

/// For an array that has passed its checks.
template <class Real, class T>
Strided<Real> strided(ArrayView<T> view, const ExpansionArray& array, const End& end) {
  if (array.size == 0 || end.points == 0) return {};
  constexpr int values = sizeof(T) / sizeof(Real);  // NOLINT(bugprone-sizeof-expression)
  // A stride that no second right-hand side uses may be too large to multiply.
  const std::int64_t step = std::min(array.step(), array.size);
  return Strided<Real>::dense(reinterpret_cast<Real*>(view.data()), end.components, values,
                              step * values);
}

}  // namespace

void check_exclude_self(bool exclude_self, bool separate_targets) {
  if (!exclude_self || !separate_targets) return;
  fail(ErrorCode::invalid_argument, "exclude_self is set, but there are separate targets");
}

End source_end(const Kernel& kernel, std::int64_t points) {
  const KernelShape& shape = KernelAccess::shape(kernel);
  return {points, {shape.sources, shape.is_complex}, "sources"};
}

End target_end(const Kernel& kernel, std::int64_t points) {
  const KernelShape& shape = KernelAccess::shape(kernel);
  return {points, {shape.targets, shape.is_complex}, "targets"};
}

template <class Real>
CheckedInputs<Real>::CheckedInputs(const Device& device, Inputs<Real> inputs, const End& end)
    : charges(at_points("charges", inputs.charges, end)),
      dipoles(at_points("dipoles", inputs.dipoles, end)) {
  if (charges.size == 0 && dipoles.size == 0 && end.points != 0) {
    fail(ErrorCode::invalid_argument, "charges and dipoles are both empty, but there are ",
         end.points, " ", end.name);
  }
  if (charges.size != 0) check_array(device, charges);
  if (dipoles.size != 0) check_array(device, dipoles);
  values = {end.components.count, strided<const Real>(inputs.charges, charges, end),
            strided<const Real>(inputs.dipoles, dipoles, end)};
}

template <class Real>
std::int64_t CheckedInputs<Real>::check_against(const Device& device,
                                                const ExpansionArray& output) const {
  if (charges.size != 0) check_arrays(device, charges, output);
  if (dipoles.size != 0) check_arrays(device, dipoles, output);
  return check_array(device, output);
}

template <class Real>
CheckedOutputs<Real>::CheckedOutputs(const Device& device, const CheckedInputs<Real>& inputs,
                                     Outputs<Real> outputs, const End& end)
    : CheckedOutputs(device, {inputs.charges, inputs.dipoles}, outputs, end) {}

template <class Real>
CheckedOutputs<Real>::CheckedOutputs(const Device& device,
                                     std::initializer_list<ExpansionArray> inputs,
                                     Outputs<Real> outputs, const End& end) {
  const std::array arrays = {at_points("potential", outputs.potential, end),
                             at_points("gradient", outputs.gradient, end),
                             at_points("hessian", outputs.hessian, end)};
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    if (arrays[i].size == 0) continue;
    nrhs = check_array(device, arrays[i]);
    for (const ExpansionArray& input : inputs) {
      if (input.size != 0) check_arrays(device, input, arrays[i]);
    }
    for (std::size_t before = 0; before < i; ++before) {
      if (arrays[before].size != 0) check_arrays(device, arrays[before], arrays[i]);
    }
  }
  if (nrhs == 0 && end.points != 0) {
    fail(ErrorCode::invalid_argument,
         "potential, gradient and hessian are all empty, but there are ", end.points, " ",
         end.name);
  }
  values = {end.components.count, strided<Real>(outputs.potential, arrays[0], end),
            strided<Real>(outputs.gradient, arrays[1], end),
            strided<Real>(outputs.hessian, arrays[2], end)};
}

template struct CheckedInputs<float>;
template struct CheckedInputs<double>;
template struct CheckedOutputs<float>;
template struct CheckedOutputs<double>;

}  // namespace farfold::detail

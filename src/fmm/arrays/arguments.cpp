#include "fmm/arrays/arguments.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "physics/evaluate.hpp"

namespace farfold::detail {
namespace {

/// For an array that has passed its checks.
ValueArray values_of(const ExpansionArray& array, const End& end) {
  if (array.size == 0 || end.points == 0) return {};
  const auto values = static_cast<int>(array.value_bytes / array.alignment);
  // A stride that no second right-hand side uses may be too large to multiply.
  const std::int64_t step = std::min(array.step(), array.size);
  void* const first = const_cast<void*>(array.data);  // NOLINT(*-const-cast): as `ValueArray` says
  return {Strided<void>::dense(first, end.components, values, step * values),
          array.alignment == alignof(float)};
}

}  // namespace

void check_exclude_self(bool exclude_self, bool separate_targets) {
  if (!exclude_self || !separate_targets) return;
  fail(ErrorCode::invalid_argument, "exclude_self is set, but there are separate targets");
}

void check_virial(const Kernel& kernel, bool dipoles, bool separate_targets, bool far_field_only) {
  const KernelShape& shape = KernelAccess::shape(kernel);
  const std::string& name = kernel.traits().name;
  if (shape.entries() != 1) {
    const bool is_scalar = kernel.source_components() * kernel.target_components() == 1;
    fail(ErrorCode::unsupported, "the virial needs a real scalar kernel, but kernel '", name,
         "' is ", is_scalar ? "complex" : "a matrix");
  }
  if (shape.formula == nullptr) {
    fail(ErrorCode::unsupported, "kernel '", name,
         "' is a plain callable, which has no virial: make it with make_kernel, or trace it");
  }
  if (separate_targets) {
    fail(ErrorCode::unsupported,
         "the virial needs sources that are their own targets, but there are separate targets");
  }
  if (dipoles) fail(ErrorCode::unsupported, "the virial is for charges, but there are dipoles");
  if (far_field_only) {
    fail(ErrorCode::unsupported, "the virial is of all pairs, but far_field_only is set");
  }
}

void refuse_virial(std::int64_t size, std::string_view call) {
  if (size != 0) fail(ErrorCode::unsupported, "a virial is asked for, but ", call, " has none");
}

End source_end(const Kernel& kernel, std::int64_t points) {
  const KernelShape& shape = KernelAccess::shape(kernel);
  return {points, {shape.sources, shape.is_complex}, "sources"};
}

End target_end(const Kernel& kernel, std::int64_t points) {
  const KernelShape& shape = KernelAccess::shape(kernel);
  return {points, {shape.targets, shape.is_complex}, "targets"};
}

void ArrayChecker::input(const ExpansionArray& array) {
  check_array(device_, array);
  checked_[count_++] = array;
}

void ArrayChecker::output(const ExpansionArray& array) {
  nrhs_ = check_array(device_, array);
  for (const auto& before : checked_) {
    if (before) check_arrays(device_, *before, array);
  }
  checked_[count_++] = array;
}

SourceValues ArrayChecker::inputs(const ExpansionArray& charges, const ExpansionArray& dipoles,
                                  const End& end) {
  if (charges.size == 0 && dipoles.size == 0 && end.points != 0) {
    fail(ErrorCode::invalid_argument, "charges and dipoles are both empty, but there are ",
         end.points, " ", end.name);
  }
  if (charges.size != 0) input(charges);
  if (dipoles.size != 0) input(dipoles);
  return {end.components.count, values_of(charges, end), values_of(dipoles, end)};
}

ValueArray ArrayChecker::virial(const ExpansionArray& array) {
  if (array.size == 0) return {};
  output(array);
  return values_of(array, {1, {}, "virials"});
}

FieldValues ArrayChecker::outputs(const std::array<ExpansionArray, field_count>& arrays,
                                  const End& end) {
  FieldValues fields{end.components.count, {}};
  for (int field = 0; field < field_count; ++field) {
    if (arrays[field].size != 0) output(arrays[field]);
    fields.arrays[field] = values_of(arrays[field], end);
  }
  if (nrhs_ == 0 && end.points != 0) {
    fail(ErrorCode::invalid_argument,
         "potential, gradient and hessian are all empty, but there are ", end.points, " ",
         end.name);
  }
  return fields;
}

}  // namespace farfold::detail

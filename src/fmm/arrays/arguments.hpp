#pragma once

// The caller's `Inputs` and `Outputs`: checked, and described for the stages.

#include <array>
#include <cstdint>
#include <optional>

#include "farfold/fields.hpp"
#include "farfold/kernel.hpp"
#include "farfold/p2p/job.hpp"
#include "m2l/arguments.hpp"
#include "strided.hpp"

namespace farfold::detail {

void check_exclude_self(bool exclude_self, bool separate_targets);

/// The points at one end of a product, and what each carries.
struct End {
  std::int64_t points;
  Components components;
  const char* name;

  template <class T>
  [[nodiscard]] ExpansionArray expect(std::string_view argument, ArrayView<T> view) const {
    ExpansionArray array(argument, view, points * components.count, 1);
    array.per_point = components.count;
    return array;
  }
};

End source_end(const Kernel& kernel, std::int64_t points);
End target_end(const Kernel& kernel, std::int64_t points);

/// Refuses a virial unless the kernel is a real scalar with a gradient, and the sources are charges
/// at their own targets.
void check_virial(const Kernel& kernel, bool dipoles, bool separate_targets, bool far_field_only);

/// The same for any `Outputs`, before their arrays are checked.
template <class Real>
void check_virial(const Kernel& kernel, Inputs<Real> inputs, Outputs<Real> outputs,
                  bool separate_targets, bool far_field_only = false) {
  if (outputs.virial.size() == 0) return;
  check_virial(kernel, inputs.dipoles.size() != 0, separate_targets, far_field_only);
}

/// For a `call` that has no virial.
void refuse_virial(std::int64_t size, std::string_view call);

/// Checks the arrays of one call, inputs first. Each output must suit all arrays before it.
class ArrayChecker {
 public:
  explicit ArrayChecker(const Device& device) : device_(device) {}

  void input(const ExpansionArray& array);
  void output(const ExpansionArray& array);

  template <class Real>
  SourceValues inputs(Inputs<Real> given, const End& end) {
    return inputs(end.expect("charges", given.charges), end.expect("dipoles", given.dipoles), end);
  }

  template <class Real>
  FieldValues outputs(Outputs<Real> given, const End& end) {
    return outputs(
        std::array{end.expect("potential", given.potential), end.expect("gradient", given.gradient),
                   end.expect("hessian", given.hessian)},
        end);
  }

  /// Comes before the other outputs, which it lets be empty.
  ValueArray virial(const ExpansionArray& array);

  /// Of the outputs.
  [[nodiscard]] std::int64_t nrhs() const noexcept { return nrhs_; }

 private:
  SourceValues inputs(const ExpansionArray& charges, const ExpansionArray& dipoles, const End& end);
  FieldValues outputs(const std::array<ExpansionArray, field_count>& arrays, const End& end);

  const Device& device_;
  std::array<std::optional<ExpansionArray>, 3 + field_count> checked_;
  int count_ = 0;
  std::int64_t nrhs_ = 0;
};

/// The arrays of a product, checked.
struct CallArrays {
  SourceValues sources;
  FieldValues fields;
  std::int64_t nrhs = 1;
  /// They are in host memory, and pass through a GPU one right-hand side at a time.
  bool on_host = false;
  /// [right-hand side][system][a][b], in either precision.
  ValueArray virial = {};

  template <class Real>
  static CallArrays check(const Device& device, Inputs<Real> inputs, const End& from,
                          Outputs<Real> outputs, const End& to, const PointMap& map,
                          std::int64_t systems = 1) {
    ArrayChecker checker(device);
    const SourceValues sources = checker.inputs(inputs, from);
    const ValueArray virial = checker.virial({"virial", outputs.virial, systems, 1});
    CallArrays arrays{sources, checker.outputs(outputs, to), checker.nrhs(), false, virial};
    arrays.sources.map = arrays.fields.map = map;
    return arrays;
  }

  [[nodiscard]] CallArrays rhs(std::int64_t first, std::int64_t count = 1) const {
    return {sources.from_rhs(first), fields.from_rhs(first), count, on_host,
            virial.from_rhs(first)};
  }

  /// Calls `visit(array)` for each that the sources carry, and for each field.
  void each_input(const auto& visit) {
    visit(sources.charges);
    visit(sources.dipoles);
  }
  void each_field(const auto& visit) {
    for (ValueArray& array : fields.arrays) visit(array);
  }

  [[nodiscard]] bool is_float() const { return fields.is_float() || virial.is_float; }

  /// What a direct interaction needs of its kernel for one right-hand side.
  [[nodiscard]] DirectShape shape(bool transposed) const {
    return {.derivatives = fields.derivatives(),
            .dipoles = sources.dipoles.first != nullptr,
            .transposed = transposed};
  }
};

}  // namespace farfold::detail

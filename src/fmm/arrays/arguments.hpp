#pragma once

// The caller's `Inputs` and `Outputs`: checked, and described for the stages.

#include <cstdint>
#include <initializer_list>

#include "farfold/fields.hpp"
#include "farfold/kernel.hpp"
#include "m2l/arguments.hpp"
#include "strided.hpp"

namespace farfold::detail {

void check_exclude_self(bool exclude_self, bool separate_targets);

/// The points at one end of a product, and what each carries.
struct End {
  std::int64_t points;
  Components components;
  const char* name;
};

End source_end(const Kernel& kernel, std::int64_t points);
End target_end(const Kernel& kernel, std::int64_t points);

template <class Real>
struct CheckedInputs {
  CheckedInputs(const Device& device, Inputs<Real> inputs, const End& end);

  /// Returns the right-hand sides of `output`, which must suit these inputs.
  [[nodiscard]] std::int64_t check_against(const Device& device,
                                           const ExpansionArray& output) const;

  ExpansionArray charges, dipoles;
  SourceValues<Real> values;
};

template <class Real>
struct CheckedOutputs {
  CheckedOutputs(const Device& device, const CheckedInputs<Real>& inputs, Outputs<Real> outputs,
                 const End& end);
  CheckedOutputs(const Device& device, std::initializer_list<ExpansionArray> inputs,
                 Outputs<Real> outputs, const End& end);

  std::int64_t nrhs = 0;
  FieldValues<Real> values;
};

}  // namespace farfold::detail

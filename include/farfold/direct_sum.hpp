#pragma once

#include "farfold/device.hpp"
#include "farfold/fields.hpp"
#include "farfold/kernel.hpp"
#include "farfold/options.hpp"

namespace farfold {

struct DirectSumOptions {
  FARFOLD_MEMBERS(FARFOLD_DIRECT_SUM_OPTIONS)  // see farfold/options.h
};

/// Overwrites `outputs` with the sums over all pairs, computed in double whatever the arrays' type.
/// Points may be anywhere; charges and outputs are on `device`. Allocates, and waits.
void direct_sum(const Device& device, const Kernel& kernel, AnyPoints sources, AnyPoints targets,
                Inputs<double> inputs, Outputs<double> outputs,
                const DirectSumOptions& options = {});
void direct_sum(const Device& device, const Kernel& kernel, AnyPoints sources, AnyPoints targets,
                Inputs<float> inputs, Outputs<float> outputs, const DirectSumOptions& options = {});

/// The same, at the sources themselves.
void direct_sum(const Device& device, const Kernel& kernel, AnyPoints sources,
                Inputs<double> inputs, Outputs<double> outputs,
                const DirectSumOptions& options = {});
void direct_sum(const Device& device, const Kernel& kernel, AnyPoints sources, Inputs<float> inputs,
                Outputs<float> outputs, const DirectSumOptions& options = {});

}  // namespace farfold

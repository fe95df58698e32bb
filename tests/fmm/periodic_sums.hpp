#pragma once

// The sums that judge periodic boxes.

#include "farfold/direct_sum.hpp"
#include "fmm/harness.hpp"

namespace farfold::test {

Fields ewald_laplace(const Period& period, const Points& sources, const Values& charges,
                     const Points& targets);
Fields ewald_stokeslet(const Period& period, const Points& points, const Values& forces);

/// The open `direct_sum` over so many `images` each way.
Fields sum_of_copies(const Kernel& kernel, const Period& period, int images, Problem problem,
                     const Values& charges, const Values& dipoles = {});
/// Its potential at the sources.
Values sum_over_images(const Kernel& kernel, const Period& period, int images, const Points& points,
                       const Values& charges);

/// The library's own `direct_sum`.
template <class Real = double>
Fields sum(const Device& device, const Kernel& kernel, const Problem& problem,
           const DirectSumOptions& options, const Values& charges, const Values& dipoles = {}) {
  Arrays<Real> arrays(device, charges, dipoles, blank_fields(kernel, problem, charges, dipoles));
  if (problem.targets) {
    direct_sum(device, kernel, problem.sources, *problem.targets, arrays.inputs(), arrays.outputs(),
               options);
  } else {
    direct_sum(device, kernel, problem.sources, arrays.inputs(), arrays.outputs(), options);
  }
  return arrays.fields();
}

}  // namespace farfold::test

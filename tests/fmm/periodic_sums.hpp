#pragma once

// The sums that judge periodic boxes.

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

}  // namespace farfold::test

#pragma once

#include "farfold/fmm.hpp"
#include "fmm/geometry/geometry.hpp"
#include "fmm/geometry/placing.hpp"
#include "fmm/sums/summation.hpp"

namespace farfold::detail {

/// `Fmm::estimate_error`.
template <class Real>
ErrorEstimate estimate_error(const PointProblem& problem, const MappedKernel& kernel,
                             const Summation& summation, Inputs<Real> inputs, Outputs<Real> results,
                             std::int64_t samples, Stream stream);

}  // namespace farfold::detail

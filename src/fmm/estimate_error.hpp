#pragma once

#include "farfold/fmm.hpp"
#include "fmm/geometry.hpp"
#include "fmm/near_field.hpp"

namespace farfold::detail {

/// `Fmm::estimate_error`. The device is current.
template <class Real>
ErrorEstimate estimate_error(const Device& device, const NearField& near, const Geometry& geometry,
                             bool exclude_self, Inputs<Real> inputs, Outputs<Real> results,
                             std::int64_t samples, Stream stream);

}  // namespace farfold::detail

#pragma once

#include "fmm/product/call.hpp"

namespace farfold::detail {

/// Takes the terms of the `ClosePairs` from the fields, which are on the device. Waits.
void subtract_close_pairs(const Device& device, const Call& call);

}  // namespace farfold::detail

#pragma once

#include <cstdint>
#include <vector>

#include "farfold/array_view.hpp"
#include "fmm/geometry.hpp"

namespace farfold::detail {

/// The row offsets of `Fmm::near_pairs`, on the host.
std::vector<std::int64_t> near_row_offsets(const Geometry& geometry, bool exclude_self,
                                           Stream stream);

void write_near_pairs(const Device& device, const Geometry& geometry, bool exclude_self,
                      ArrayView<std::int64_t> row_offsets, ArrayView<std::int32_t> columns,
                      Stream stream);

}  // namespace farfold::detail

#pragma once

#include <cstdint>
#include <vector>

#include "farfold/array_view.hpp"
#include "fmm/geometry/geometry.hpp"

namespace farfold::detail {

/// The row offsets of `Fmm::near_pairs`, on the host.
std::vector<std::int64_t> near_row_offsets(const PointProblem& problem, Stream stream);

/// For indices of 32 and 64 bits.
template <class Index>
void write_near_pairs(const PointProblem& problem, ArrayView<std::int64_t> row_offsets,
                      ArrayView<Index> columns, Stream stream);

}  // namespace farfold::detail

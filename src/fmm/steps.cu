// The steps of this layer as CUDA kernels.

#include <cstdint>

#include "fmm/all_pairs_steps.hpp"
#include "m2l/launch_rows.cuh"

namespace farfold::detail {

template void launch_rows(std::int64_t, const PrepareChunk&, Stream);
template void launch_rows(std::int64_t, const CombineSlices&, Stream);

}  // namespace farfold::detail

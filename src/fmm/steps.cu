// The steps of this layer as CUDA kernels.

#include <cstdint>

#include "fmm/check/array_steps.hpp"
#include "fmm/check/pruning_steps.hpp"
#include "fmm/check/sampling_steps.hpp"
#include "fmm/product/heap_steps.hpp"
#include "fmm/sums/all_pairs_steps.hpp"
#include "m2l/launch_rows.cuh"

namespace farfold::detail {

template void launch_rows(std::int64_t, const PrepareChunk&, Stream);
template void launch_rows(std::int64_t, const CombineSlices&, Stream);
template void launch_rows(std::int64_t, const CombineManySlices&, Stream);
template void launch_rows(std::int64_t, const BoundBlocks&, Stream);
template void launch_rows(std::int64_t, const FindNearest&, Stream);
template void launch_rows(std::int64_t, const WeighBlocks<float>&, Stream);
template void launch_rows(std::int64_t, const WeighBlocks<double>&, Stream);
template void launch_rows(std::int64_t, const DrawTargets<float>&, Stream);
template void launch_rows(std::int64_t, const DrawTargets<double>&, Stream);
template void launch_rows(std::int64_t, const Locate<float>&, Stream);
template void launch_rows(std::int64_t, const Locate<double>&, Stream);
template void launch_rows(std::int64_t, const FindNotFinite<float>&, Stream);
template void launch_rows(std::int64_t, const FindNotFinite<double>&, Stream);
template void launch_rows(std::int64_t, const Negate<float>&, Stream);
template void launch_rows(std::int64_t, const Negate<double>&, Stream);
template void launch_rows(std::int64_t, const FillRandomly<float>&, Stream);
template void launch_rows(std::int64_t, const FillRandomly<double>&, Stream);
template void launch_rows(std::int64_t, const SumHeaps<float>&, Stream);
template void launch_rows(std::int64_t, const SumHeaps<double>&, Stream);
template void launch_rows(std::int64_t, const CopyFields<float>&, Stream);
template void launch_rows(std::int64_t, const CopyFields<double>&, Stream);
template void launch_rows(std::int64_t, const AddOwnHeap<float>&, Stream);
template void launch_rows(std::int64_t, const AddOwnHeap<double>&, Stream);

}  // namespace farfold::detail

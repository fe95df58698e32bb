// The steps of this layer as CUDA kernels.

#include <cstdint>

#include "fmm/arrays/virial_steps.hpp"
#include "fmm/check/array_steps.hpp"
#include "fmm/check/pruning_steps.hpp"
#include "fmm/check/sampling_steps.hpp"
#include "fmm/product/heap_steps.hpp"
#include "fmm/product/scale_steps.hpp"
#include "fmm/sums/all_pairs_steps.hpp"
#include "fmm/sums/rough_steps.hpp"
#include "fmm/virial/steps.hpp"
#include "m2l/launch_rows.cuh"

namespace farfold::detail {

template void launch_rows(std::int64_t, const PrepareSlices&, Stream);
template void launch_rows(std::int64_t, const PrepareLongSlices&, Stream);
template void launch_rows(std::int64_t, const CombineSlices&, Stream);
template void launch_rows(std::int64_t, const CombineManySlices&, Stream);
template void launch_rows(std::int64_t, const SumRoughly<RoughPairs::floats, 0>&, Stream);
template void launch_rows(std::int64_t, const SumRoughly<RoughPairs::floats, 1>&, Stream);
template void launch_rows(std::int64_t, const SumRoughly<RoughPairs::fixed_point, 0>&, Stream);
template void launch_rows(std::int64_t, const SumRoughly<RoughPairs::fixed_point, 1>&, Stream);
template void launch_rows(std::int64_t, const SumRoughly<RoughPairs::short_range, 0>&, Stream);
template void launch_rows(std::int64_t, const SumRoughly<RoughPairs::short_range, 1>&, Stream);
template void launch_rows(std::int64_t, const BoundBlocks&, Stream);
template void launch_rows(std::int64_t, const FindNearest&, Stream);
template void launch_rows(std::int64_t, const WeighBlocks&, Stream);
template void launch_rows(std::int64_t, const DrawTargets&, Stream);
template void launch_rows(std::int64_t, const Locate&, Stream);
template void launch_rows(std::int64_t, const FindNotFinite&, Stream);
template void launch_rows(std::int64_t, const Negate&, Stream);
template void launch_rows(std::int64_t, const FillRandomly&, Stream);
template void launch_rows(std::int64_t, const SumVirialTerms<PointMoment>&, Stream);
template void launch_rows(std::int64_t, const SumVirialTerms<GivenMatrix>&, Stream);
template void launch_rows(std::int64_t, const FindCentre&, Stream);
template void launch_rows(std::int64_t, const FinishVirial&, Stream);
template void launch_rows(std::int64_t, const Narrow&, Stream);
template void launch_rows(std::int64_t, const ReadVirial&, Stream);
template void launch_rows(std::int64_t, const MeasureInputs&, Stream);
template void launch_rows(std::int64_t, const ChooseScale&, Stream);
template void launch_rows(std::int64_t, const SumHeaps<float>&, Stream);
template void launch_rows(std::int64_t, const SumHeaps<double>&, Stream);
template void launch_rows(std::int64_t, const CopyFields&, Stream);
template void launch_rows(std::int64_t, const AddOwnHeap<float>&, Stream);
template void launch_rows(std::int64_t, const AddOwnHeap<double>&, Stream);

}  // namespace farfold::detail

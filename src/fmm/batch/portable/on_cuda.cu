// The source of this folder once more for CUDA, and the kernels of the small systems.

#include "fmm/batch/ewald_steps.hpp"
#include "fmm/batch/portable/systems.cpp"
#include "fmm/batch/steps.hpp"
#include "m2l/launch_rows.cuh"

namespace farfold::detail {

template void launch_rows(std::int64_t, const WrapSystems&, Stream);
template void launch_rows(std::int64_t, const FailSystems<MayHaveCopy>&, Stream);
template void launch_rows(std::int64_t, const FailSystems<IsNotFinite>&, Stream);
template void launch_rows(std::int64_t, const PlaceImages&, Stream);
template void launch_rows(std::int64_t, const ForSystems<ChunkOf>&, Stream);
template void launch_rows(std::int64_t, const ForSystems<FactorsOf>&, Stream);
template void launch_rows(std::int64_t, const ForSystems<ShortRangeOf<SumShortRange<1, 0>>>&,
                          Stream);
template void launch_rows(std::int64_t, const ForSystems<ShortRangeOf<SumShortRange<1, 1>>>&,
                          Stream);
template void launch_rows(std::int64_t, const ForSystems<ShortRangeOf<SumShortRange<1, 2>>>&,
                          Stream);
template void launch_rows(std::int64_t, const ForSystems<ShortRangeOf<SumShortRange<3, 0>>>&,
                          Stream);
template void launch_rows(std::int64_t, const ForSystems<ShortRangeOf<SumShortRange<3, 1>>>&,
                          Stream);
template void launch_rows(std::int64_t, const ForSystems<ShortRangeOf<SumShortRange<3, 2>>>&,
                          Stream);
template void launch_rows(std::int64_t, const ForSystems<CoefficientsOf>&, Stream);
template void launch_rows(std::int64_t, const ForSystems<FieldsOf>&, Stream);
template void launch_rows(std::int64_t, const ForSystems<ShortRangeOf<SumShortVirial>>&, Stream);
template void launch_rows(std::int64_t, const ForSystems<VirialWavesOf>&, Stream);
template void launch_rows(std::int64_t, const ForSystems<VirialOf>&, Stream);

}  // namespace farfold::detail

// The steps of the exact periodic sums as CUDA kernels.

#include <cstdint>

#include "fmm/sums/ewald_modes.hpp"
#include "fmm/sums/ewald_short_range.hpp"
#include "fmm/sums/ewald_virial.hpp"
#include "fmm/sums/image_steps.hpp"
#include "fmm/sums/net_charge.hpp"
#include "m2l/launch_rows.cuh"

namespace farfold::detail {

template void launch_rows(std::int64_t, const SumCharges&, Stream);
template void launch_rows(std::int64_t, const FillChunk<float>&, Stream);
template void launch_rows(std::int64_t, const FillChunk<double>&, Stream);
template void launch_rows(std::int64_t, const ShortRangeStep<SumShortRange<1, 0>>&, Stream);
template void launch_rows(std::int64_t, const ShortRangeStep<SumShortRange<1, 1>>&, Stream);
template void launch_rows(std::int64_t, const ShortRangeStep<SumShortRange<1, 2>>&, Stream);
template void launch_rows(std::int64_t, const ShortRangeStep<SumShortRange<3, 0>>&, Stream);
template void launch_rows(std::int64_t, const ShortRangeStep<SumShortRange<3, 1>>&, Stream);
template void launch_rows(std::int64_t, const ShortRangeStep<SumShortRange<3, 2>>&, Stream);
template void launch_rows(std::int64_t, const SumModes<float>&, Stream);
template void launch_rows(std::int64_t, const SumModes<double>&, Stream);
template void launch_rows(std::int64_t, const WeighModes&, Stream);
template void launch_rows(std::int64_t, const FinishEwald&, Stream);
template void launch_rows(std::int64_t, const FinishManyTargets&, Stream);
template void launch_rows(std::int64_t, const ShortRangeStep<SumShortVirial>&, Stream);
template void launch_rows(std::int64_t, const WeighVirial&, Stream);
template void launch_rows(std::int64_t, const FinishEwaldVirial&, Stream);
template void launch_rows(std::int64_t, const ShiftTargets&, Stream);
template void launch_rows(std::int64_t, const SumStrains&, Stream);

}  // namespace farfold::detail

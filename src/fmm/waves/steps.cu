// The steps of plane waves as CUDA kernels.

#include <cstdint>

#include "fmm/waves/pattern_steps.hpp"
#include "fmm/waves/point_steps.hpp"
#include "m2l/launch_rows.cuh"

namespace farfold::detail {

#define FARFOLD_LAUNCH(...) \
  template void launch_rows(std::int64_t, const OnLanes<__VA_ARGS__>&, Stream)

FARFOLD_LAUNCH(MirrorPatterns);
FARFOLD_LAUNCH(CombinePatterns);
FARFOLD_LAUNCH(MultiplyPlanes);
FARFOLD_LAUNCH(TabulateTranslations);
FARFOLD_LAUNCH(RadiateWaves<false, false>);
FARFOLD_LAUNCH(RadiateWaves<false, true>);
FARFOLD_LAUNCH(RadiateWaves<true, false>);
FARFOLD_LAUNCH(RadiateWaves<true, true>);
FARFOLD_LAUNCH(ReceiveWaves<false, 0>);
FARFOLD_LAUNCH(ReceiveWaves<false, 1>);
FARFOLD_LAUNCH(ReceiveWaves<false, 2>);
FARFOLD_LAUNCH(ReceiveWaves<true, 0>);
FARFOLD_LAUNCH(ReceiveWaves<true, 1>);
FARFOLD_LAUNCH(ReceiveWaves<true, 2>);

}  // namespace farfold::detail

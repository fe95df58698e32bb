// The loops and steps of this layer as CUDA kernels.

#include "fmm/images/far_steps.hpp"
#include "fmm/images/image_steps.hpp"
#include "fmm/images/portable/placing.cpp"
#include "fmm/images/virial_terms.hpp"
#include "m2l/launch_rows.cuh"

namespace farfold::detail {

template void launch_rows(std::int64_t, const PlaceDifferences&, Stream);
template void launch_rows(std::int64_t, const Subtract&, Stream);
template void launch_rows(std::int64_t, const ApplyFarImages&, Stream);
template void launch_rows(std::int64_t, const PlaceNodes&, Stream);
template void launch_rows(std::int64_t, const CopyCores&, Stream);
template void launch_rows(std::int64_t, const SumVirialTerms<FarMoment>&, Stream);
template void launch_rows(std::int64_t, const SumVirialTerms<PackedMoment<float>>&, Stream);
template void launch_rows(std::int64_t, const SumVirialTerms<PackedMoment<double>>&, Stream);

#define FARFOLD_IN_BOTH_TYPES(Step)                                    \
  template void launch_rows(std::int64_t, const Step<float>&, Stream); \
  template void launch_rows(std::int64_t, const Step<double>&, Stream)
FARFOLD_IN_BOTH_TYPES(ApplyAlongAxis);
FARFOLD_IN_BOTH_TYPES(SumPieces);
FARFOLD_IN_BOTH_TYPES(FillImages);
FARFOLD_IN_BOTH_TYPES(ReadProxies);
FARFOLD_IN_BOTH_TYPES(AddCopies);

}  // namespace farfold::detail

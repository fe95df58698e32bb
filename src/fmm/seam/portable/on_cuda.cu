// The source of this folder once more for CUDA, and the kernels of the seam's terms.

#include "fmm/seam/portable/faces.cpp"
#include "fmm/seam/terms.hpp"
#include "m2l/launch_rows.cuh"

namespace farfold::detail {

template void launch_rows(std::int64_t, const SumVirialTerms<NearCrossing<float>>&, Stream);
template void launch_rows(std::int64_t, const SumVirialTerms<NearCrossing<double>>&, Stream);
template void launch_rows(std::int64_t, const SumVirialTerms<FarCrossing<float>>&, Stream);
template void launch_rows(std::int64_t, const SumVirialTerms<FarCrossing<double>>&, Stream);
template void launch_rows(std::int64_t, const SumVirialTerms<TopMoments<float>>&, Stream);
template void launch_rows(std::int64_t, const SumVirialTerms<TopMoments<double>>&, Stream);
template void launch_rows(std::int64_t, const SumVirialTerms<TopStrain>&, Stream);

}  // namespace farfold::detail

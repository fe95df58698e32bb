// The steps of `for_each_row` as CUDA kernels.

#include <cstdint>

#include "m2l/check_steps.hpp"
#include "m2l/clear_locals.hpp"
#include "m2l/dense/steps.hpp"
#include "m2l/lattice_step.hpp"
#include "m2l/launch_rows.cuh"

namespace farfold::detail {

template void launch_rows(std::int64_t, const ClearLocals<float>&, Stream);
template void launch_rows(std::int64_t, const ClearLocals<double>&, Stream);
template void launch_rows(std::int64_t, const StoreSums<float, float>&, Stream);
template void launch_rows(std::int64_t, const StoreSums<float, double>&, Stream);
template void launch_rows(std::int64_t, const StoreSums<double, double>&, Stream);
template void launch_rows(std::int64_t, const GatherBoxes<float>&, Stream);
template void launch_rows(std::int64_t, const GatherBoxes<double>&, Stream);
template void launch_rows(std::int64_t, const GatherSlots<float>&, Stream);
template void launch_rows(std::int64_t, const GatherSlots<double>&, Stream);
template void launch_rows(std::int64_t, const StackOperators<float>&, Stream);
template void launch_rows(std::int64_t, const StackOperators<double>&, Stream);
template void launch_rows(std::int64_t, const TransposeOperators<float>&, Stream);
template void launch_rows(std::int64_t, const TransposeOperators<double>&, Stream);
template void launch_rows(std::int64_t, const CountPairs&, Stream);
template void launch_rows(std::int64_t, const PointAtPairs<float>&, Stream);
template void launch_rows(std::int64_t, const PointAtPairs<double>&, Stream);
template void launch_rows(std::int64_t, const ApplyLattice<float>&, Stream);
template void launch_rows(std::int64_t, const ApplyLattice<double>&, Stream);
template void launch_rows(std::int64_t, const RedirectTable<float>&, Stream);
template void launch_rows(std::int64_t, const RedirectTable<double>&, Stream);
template void launch_rows(std::int64_t, const BoxNorms<float>&, Stream);
template void launch_rows(std::int64_t, const BoxNorms<double>&, Stream);
template void launch_rows(std::int64_t, const SurveyFamilies<float>&, Stream);
template void launch_rows(std::int64_t, const SurveyFamilies<double>&, Stream);
template void launch_rows(std::int64_t, const SumSamples<float>&, Stream);
template void launch_rows(std::int64_t, const SumSamples<double>&, Stream);

}  // namespace farfold::detail

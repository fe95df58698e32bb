#include "distributed/fmm/steps.hpp"
#include "distributed/steps.hpp"
#include "m2l/launch_rows.cuh"

namespace farfold::detail {

template void launch_rows(std::int64_t, const PointAtCells<float>&, Stream);
template void launch_rows(std::int64_t, const PointAtCells<double>&, Stream);
template void launch_rows(std::int64_t, const RecodeGhosts<float>&, Stream);
template void launch_rows(std::int64_t, const RecodeGhosts<double>&, Stream);
template void launch_rows(std::int64_t, const CopyItems&, Stream);
template void launch_rows(std::int64_t, const MeasureParts&, Stream);

}  // namespace farfold::detail

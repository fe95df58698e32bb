#include "m2l/cuda/pack_steps.hpp"
#include "m2l/launch_rows.cuh"

namespace farfold::detail {

template void launch_rows(std::int64_t, const gpu::PackMatrices<gpu::Half>&, Stream);
template void launch_rows(std::int64_t, const gpu::PackMatrices<float>&, Stream);
template void launch_rows(std::int64_t, const gpu::PackMatrices<double>&, Stream);
template void launch_rows(std::int64_t, const gpu::BoundColumns&, Stream);
template void launch_rows(std::int64_t, const gpu::ArrangeStream<gpu::Half>&, Stream);
template void launch_rows(std::int64_t, const gpu::ArrangeStream<float>&, Stream);
template void launch_rows(std::int64_t, const gpu::ArrangeStream<double>&, Stream);

}  // namespace farfold::detail

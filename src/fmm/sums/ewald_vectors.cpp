#include "fmm/sums/ewald_vectors.hpp"

namespace farfold::detail {
namespace {

template <class Step>
void sweep([[maybe_unused]] const Device& device, std::int64_t rows, const Step& step,
           [[maybe_unused]] Stream stream) {
#if FARFOLD_WITH_CUDA
  if (device.is_cuda()) return launch_rows(rows, step, stream);
#endif
  const int widest = widest_vectors();
#pragma omp parallel for schedule(dynamic, 4)
  for (std::int64_t row = 0; row < rows; ++row) {
    with_vectors(widest, [&](auto bytes) {
      step.template run<Number<double, decltype(bytes)::value>>(row, 0, 1);
    });
  }
}

template <int components>
void sweep_pairs(const Device& device, const ShortRangeJob& job, int derivatives, Stream stream) {
  const std::int64_t rows = job.slices * job.target_count;
  if (derivatives == 0) return sweep(device, rows, SumShortRange<components, 0>{job}, stream);
  if (derivatives == 1) return sweep(device, rows, SumShortRange<components, 1>{job}, stream);
  sweep(device, rows, SumShortRange<components, 2>{job}, stream);
}

}  // namespace

void sum_short_range(const Device& device, const ShortRangeJob& job, int components,
                     int derivatives, Stream stream) {
  (components == 1 ? sweep_pairs<1> : sweep_pairs<3>)(device, job, derivatives, stream);
}

void sum_modes(const Device& device, const SumModes& step, Stream stream) {
  sweep(device, std::int64_t{step.slices} * step.inputs * step.grid.tile_count(), step, stream);
}

}  // namespace farfold::detail

#include "fmm/sums/rough_sum.hpp"

#include <algorithm>
#include <cmath>

#include "core/arithmetic.hpp"
#include "fmm/sums/all_pairs_steps.hpp"
#include "fmm/sums/rough_steps.hpp"

namespace farfold::detail {
namespace {

static_assert(RoughShortRange::terms == RoughJob::terms);

struct Tuning {
  int group_size;
  std::int64_t least_slice;
};
constexpr Tuning on_a_cpu = {32, 512};
constexpr Tuning on_a_gpu = {8, 128};

template <RoughPairs pairs>
void sweep_pairs(const Device& device, const RoughJob& job, int derivatives, Stream stream) {
  const std::int64_t rows = std::int64_t{job.slices} * job.groups;
  if (derivatives == 0) return sweep<float>(device, rows, SumRoughly<pairs, 0>{job}, stream);
  sweep<float>(device, rows, SumRoughly<pairs, 1>{job}, stream);
}

}  // namespace

void sum_roughly(Workspace& workspace, const DirectProblem& problem,
                 const RoughShortRange* short_range, Stream stream, double* fields) {
  const Device& device = workspace.device();
  const Tuning& tuning = device.is_cuda() ? on_a_gpu : on_a_cpu;
  const std::int64_t total = problem.sources.size;
  const std::int64_t length = problem.target_count * problem.values;
  RoughJob job{};
  job.sources = problem.sources;
  job.inputs = problem.inputs;
  // The sums within a slice are in float, and those of the slices in double.
  job.slices = static_cast<int>(std::min<std::int64_t>(
      ceil_div(total, tuning.least_slice), std::lround(std::sqrt(static_cast<double>(total)))));
  job.targets = problem.targets;
  job.target_count = static_cast<int>(problem.target_count);
  job.group_size = tuning.group_size;
  job.groups = static_cast<int>(ceil_div(problem.target_count, tuning.group_size));
  job.partial = workspace.take<double>(job.slices * length, "the check");

  const int derivatives = problem.shape.derivatives;
  if (short_range != nullptr) {
    const Layers& layers = short_range->layers;
    for (int axis = 0; axis < 3; ++axis) {
      const double step = 0x1p-32 * short_range->multiples[axis];
      job.scales[axis] = scaled(layers.dual(axis), 1 / step);
      for (int i = 0; i < 3; ++i) {
        job.steps[i][axis] = static_cast<float>(step * dot(layers.normals[i], layers.vector(axis)) /
                                                short_range->cutoff);
        job.normals[axis][i] = static_cast<float>(layers.normals[axis][i]);
      }
    }
    for (int n = 0; n < 2; ++n) {
      std::copy_n(short_range->smooth.coefficients[n], RoughJob::terms, job.coefficients[n]);
    }
    sweep_pairs<RoughPairs::short_range>(device, job, derivatives, stream);
  } else if (problem.sources.is_float) {
    sweep_pairs<RoughPairs::floats>(device, job, derivatives, stream);
  } else {
    const Point spread = problem.reach.value_or(Reach{}).spread;
    for (int axis = 0; axis < 3; ++axis) {
      job.scales[axis][axis] = 0x1p32 / (2.01 * spread[axis]);
      job.steps[axis][axis] = static_cast<float>(0x1p-32 * 2.01 * spread[axis]);
    }
    sweep_pairs<RoughPairs::fixed_point>(device, job, derivatives, stream);
  }
  combine_slices(device, {job.partial, job.slices, length, false, true, fields}, stream);
}

}  // namespace farfold::detail

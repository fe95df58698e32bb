// The stages as CUDA kernels: a block a cell, or a thread a point.

#include "core/arithmetic.hpp"
#include "cuda/launch.cuh"
#include "transfer.hpp"

namespace farfold::detail::gpu {
namespace {

constexpr int point_threads = 128;

/// The siblings that a block of a transfer takes at a time: as many as fit in shared memory.
template <int width>
constexpr int siblings = width <= 8    ? 8
                         : width <= 12 ? 2
                                       : 1;

/// A thread for each line of nodes of `cells` cells.
template <int width, int cells = 1>
struct Block {
  static constexpr int threads = round_up(cells * width * width, 32);

  __device__ static int lane() { return threadIdx.x; }
  __device__ static int lanes() { return threads; }
  __device__ static void wait() { __syncthreads(); }
};

__device__ std::int64_t this_point() {
  return std::int64_t{blockIdx.x} * point_threads + threadIdx.x;
}

/// Asks for a whole expansion at once, or each of its lines would wait for memory in turn. Any 8
/// consecutive threads share the work.
template <class Real>
__device__ void prefetch(const Real* expansions, std::int32_t cell, int order) {
  constexpr int line = 128 / sizeof(Real);
  const Real* first = expansion_of(expansions, cell, order);
  for (int node = threadIdx.x % 8 * line; node < order * order * order; node += 8 * line) {
    asm volatile("prefetch.global.L1 [%0];" ::"l"(first + node));
  }
}

template <class Real>
__global__ void gather_kernel(const __grid_constant__ GatherCharges<Real> job) {
  const std::int64_t i = this_point();
  if (i < job.sources.points.size) job.charges[i] = job.given[job.sources.order[i]];
}

template <class Real, int width>
__global__ void __launch_bounds__(Block<width>::threads)
    p2m_kernel(const __grid_constant__ PointsToMultipoles<Real> job) {
  __shared__ StagedPoints<Real, width> staged;
  points_to_multipole(Block<width>{}, job, job.sources.leaves[blockIdx.x], staged);
}

/// Going up, a block takes a whole family, since its children add to one parent.
template <class Real, int width>
__global__ void __launch_bounds__(Block<width, siblings<width>>::threads)
    transfer_kernel(const __grid_constant__ Transfer<Real> job) {
  __shared__ StagedSiblings<Real, width, siblings<width>> staged;
  const int seats = job.upward ? 8 : siblings<width>;
  transfer_siblings(Block<width, siblings<width>>{}, job, std::int64_t{blockIdx.x} * seats, seats,
                    staged);
}

template <class Real, int width>
__global__ void __launch_bounds__(point_threads)
    l2p_kernel(const __grid_constant__ LocalsToPoints<Real> job) {
  const std::int64_t point = this_point();
  if (point >= job.targets.points.size) return;
  const Leaf& leaf = job.targets.leaves[job.targets.leaf_of[point]];
  if (job.locals != nullptr) prefetch(job.locals, leaf.cell, job.basis.order);
  local_to_points<width, Number<Real>>(job, leaf, static_cast<std::int32_t>(point), 1);
}

template <class Job>
void start(void (*kernel)(Job), std::int64_t blocks, int threads, const Job& job, Stream stream) {
  if (blocks != 0) launch(kernel, blocks, threads, 0, stream, job);
}

template <class Real>
void run(const GatherCharges<Real>& job, Stream stream) {
  start(gather_kernel<Real>, ceil_div(job.sources.points.size, point_threads), point_threads, job,
        stream);
}

template <class Real>
void run(const PointsToMultipoles<Real>& job, Stream stream) {
  with_width(job.basis.order, [&]<int width>(std::integral_constant<int, width>) {
    start(p2m_kernel<Real, width>, job.sources.leaf_count, Block<width>::threads, job, stream);
  });
}

template <class Real>
void run(const Transfer<Real>& job, Stream stream) {
  with_width(job.order, [&]<int width>(std::integral_constant<int, width>) {
    const std::int64_t blocks = std::int64_t{job.families} * (job.upward ? 1 : 8 / siblings<width>);
    start(transfer_kernel<Real, width>, blocks, Block<width, siblings<width>>::threads, job,
          stream);
  });
}

template <class Real>
void run(const LocalsToPoints<Real>& job, Stream stream) {
  with_width(job.basis.order, [&]<int width>(std::integral_constant<int, width>) {
    start(l2p_kernel<Real, width>, ceil_div(job.targets.points.size, point_threads), point_threads,
          job, stream);
  });
}

}  // namespace

template <class Job>
void run_stage(const Job& job, Stream stream) {
  run(job, stream);
}

template void run_stage(const GatherCharges<float>&, Stream);
template void run_stage(const GatherCharges<double>&, Stream);
template void run_stage(const PointsToMultipoles<float>&, Stream);
template void run_stage(const PointsToMultipoles<double>&, Stream);
template void run_stage(const Transfer<float>&, Stream);
template void run_stage(const Transfer<double>&, Stream);
template void run_stage(const LocalsToPoints<float>&, Stream);
template void run_stage(const LocalsToPoints<double>&, Stream);

}  // namespace farfold::detail::gpu

// The stages as CUDA kernels: a block a task, or a thread a point.

#include "core/arithmetic.hpp"
#include "cuda/launch.cuh"
#include "interpolation.hpp"
#include "transfer.hpp"

namespace farfold::detail::gpu {
namespace {

constexpr int point_threads = 128;

/// At least that many threads, in whole warps.
template <int least>
struct Block {
  static constexpr int threads = round_up(least, 32);

  __device__ static int lane() { return threadIdx.x; }
  __device__ static int lanes() { return threads; }
  __device__ static void wait() { __syncthreads(); }
};

/// These two have a thread for each line of nodes, or pair of lines, that they work on at a time.
template <class Real, int width>
using P2MBlock = Block<width * width / StagedTerms<Real, width>::lines>;
template <int width>
using TransferBlock = Block<2 * width * width>;
/// A thread a point. Most leaves would leave a second warp idle.
using L2PBlock = Block<32>;

/// A gather or a scatter. Its sweeps follow each other in the grid.
template <class Job>
__global__ void __launch_bounds__(point_threads) move_kernel(const __grid_constant__ Job job) {
  const unsigned sweep = rhs_a_sweep(job);
  const unsigned blocks = gridDim.x / (job.nrhs / sweep);
  const std::int64_t point =
      std::int64_t{blockIdx.x % blocks} * (point_threads / sweep) + threadIdx.x / sweep;
  if (point < job.points) move_point(job, point, blockIdx.x / blocks * sweep + threadIdx.x % sweep);
}

template <class Real, int width>
__global__ void __launch_bounds__(P2MBlock<Real, width>::threads)
    p2m_kernel(const __grid_constant__ PointsToMultipoles<Real> job) {
  __shared__ StagedTerms<Real, width> staged;
  points_to_multipole(P2MBlock<Real, width>{}, job, blockIdx.x, staged);
}

template <class Real, int width>
__global__ void __launch_bounds__(TransferBlock<width>::threads)
    m2m_kernel(const __grid_constant__ Transfer<Real> job) {
  __shared__ StagedHalves<Real, width> staged;
  merge_family(TransferBlock<width>{}, job, blockIdx.x, staged);
}

template <class Real, int width>
__global__ void __launch_bounds__(TransferBlock<width>::threads)
    l2l_kernel(const __grid_constant__ Transfer<Real> job) {
  __shared__ StagedHalves<Real, width> staged;
  part_family(TransferBlock<width>{}, job, blockIdx.x, staged);
}

template <class Real, int width, int derivatives>
__global__ void __launch_bounds__(L2PBlock::threads)
    l2p_kernel(const __grid_constant__ LocalsToPoints<Real> job) {
  __shared__ StagedLocal<Real, width> staged;
  local_to_points<derivatives, Number<Real>>(L2PBlock{}, job, blockIdx.x, staged);
}

template <class Job>
void run(const Job& job, Stream stream) {
  const int sweep = rhs_a_sweep(job);
  launch(move_kernel<Job>, ceil_div(job.points, point_threads / sweep) * (job.nrhs / sweep),
         point_threads, 0, stream, job);
}

template <class Real>
void run(const PointsToMultipoles<Real>& job, Stream stream) {
  with_width(job.basis.order, [&]<int width>(Constant<width>) {
    launch(p2m_kernel<Real, width>, task_count(job), P2MBlock<Real, width>::threads, 0, stream,
           job);
  });
}

template <class Real>
void run(const Transfer<Real>& job, Stream stream) {
  with_width(job.order, [&]<int width>(Constant<width>) {
    launch(job.upward ? m2m_kernel<Real, width> : l2l_kernel<Real, width>, task_count(job),
           TransferBlock<width>::threads, 0, stream, job);
  });
}

template <class Real>
void run(const LocalsToPoints<Real>& job, Stream stream) {
  with_width(job.basis.order, job.fields.derivatives(),
             [&]<int width, int derivatives>(Constant<width>, Constant<derivatives>) {
               launch(l2p_kernel<Real, width, derivatives>, task_count(job), L2PBlock::threads, 0,
                      stream, job);
             });
}

}  // namespace

template <class Job>
void run_stage(const Job& job, Stream stream) {
  run(job, stream);
}

#define FARFOLD_DEFINE(...) template void run_stage(const __VA_ARGS__&, Stream);
FARFOLD_STAGE_JOBS(FARFOLD_DEFINE)

}  // namespace farfold::detail::gpu

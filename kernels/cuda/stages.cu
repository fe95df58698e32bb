// The stages as CUDA kernels: a team a task, or a thread a point.

#include <algorithm>

#include "core/arithmetic.hpp"
#include "core/fail.hpp"
#include "cuda/launch.cuh"
#include "l2p.hpp"
#include "p2m.hpp"
#include "transfer.hpp"

namespace farfold::detail::gpu {
namespace {

constexpr int point_threads = 128;

/// So many threads: a whole block, or if they fit in a warp one of several teams in a block.
template <int size>
struct Team {
  static constexpr int lanes = size;
  static constexpr int in_block = size <= 32 ? 128 / size : 1;
  static constexpr int block_threads = size * in_block;

  __device__ static int index() { return in_block == 1 ? 0 : threadIdx.x / size; }
  __device__ static std::uint32_t task() { return blockIdx.x * in_block + index(); }
  __device__ static int lane() { return in_block == 1 ? threadIdx.x : threadIdx.x % size; }
  __device__ static void wait() {
    if constexpr (in_block == 1) {
      __syncthreads();
    } else {
      __syncwarp(~0U >> (32 - size) << (threadIdx.x % 32 - lane()));
    }
  }
};

/// The widths from 5 to 8 serve one order each, which is then a constant.
template <int width>
__device__ int order_in(int order) {
  return width >= 5 && width <= 8 ? width : order;
}

using Widths = Constants<4, 5, 6, 7, 8, 10, 12, 14, 18>;

/// What a block may declare of shared memory, on every architecture.
constexpr int shared_bytes = 48 << 10;

/// Half a warp wastes fewer lanes on a small leaf, but a lane can hold only so many lines.
template <int width>
using P2MTeam = Team<width <= 8    ? 16
                     : width <= 10 ? 32
                     : width <= 12 ? 64
                                   : 128>;
/// The blocks that should fit a multiprocessor. Else the compiler fills registers with constants.
template <class Real, int width>
constexpr int p2m_blocks = width > 8                        ? 1
                           : sizeof(Real) == sizeof(double) ? 4
                                                            : 6;

/// A thread for each line of four expansions, or of fewer where lines take many registers.
template <class Real, int width>
constexpr int transfer_expansions = width > 14                                    ? 1
                                    : sizeof(Real) == sizeof(float) && width <= 8 ? 4
                                                                                  : 2;
template <class Real, int width>
using TransferTeam = Team<round_up(transfer_expansions<Real, width> * width * width, 32)>;
template <class Real, int width>
constexpr int transfer_halves =
    sizeof(StagedQuarters<Real, width, 2>) <= shared_bytes * 3 / 4 ? 2 : 1;

using L2PTeam = Team<128>;
template <class Real, int width>
constexpr int l2p_batch = std::min<int>(shared_bytes / sizeof(StagedPieces<Real, width, 1>), 8);

/// A gather or a scatter. Its sweeps follow each other in the grid.
template <class Job>
__global__ void __launch_bounds__(point_threads) move_kernel(const __grid_constant__ Job job) {
  const unsigned sweep = rhs_a_sweep(job);
  const unsigned blocks = gridDim.x / (job.nrhs / sweep);
  const std::int64_t point =
      std::int64_t{blockIdx.x % blocks} * (point_threads / sweep) + threadIdx.x / sweep;
  if (point < job.points) move_point(job, point, blockIdx.x / blocks * sweep + threadIdx.x % sweep);
}

template <class Real, int width, class T = P2MTeam<width>>
__global__ void __launch_bounds__(T::block_threads, p2m_blocks<Real, width>)
    p2m_kernel(const __grid_constant__ PointsToMultipoles<Real> job) {
  using Terms = StagedTerms<Real, width, T::lanes>;
  // The two teams of a warp begin 16 banks apart.
  __shared__ struct {
    Terms terms;
    char padding[192 - sizeof(Terms) % 128];
  } staged[T::in_block];
  if (T::task() >= task_count(job)) return;
  points_to_multipole<Number<Real>>(T{}, job, order_in<width>(job.basis.order), T::task(),
                                    staged[T::index()].terms);
}

template <class Real, int width, bool upward, class T = TransferTeam<Real, width>>
__global__ void __launch_bounds__(T::block_threads)
    transfer_kernel(const __grid_constant__ Transfer<Real> job) {
  constexpr int halves = transfer_halves<Real, width>;
  extern __shared__ uint4 quarters[];
  auto* const staged = reinterpret_cast<StagedQuarters<Real, width, halves>*>(quarters);
  if (T::in_block > 1 && T::task() >= task_count(job, halves)) return;
  if constexpr (upward) {
    merge_family(T{}, job, order_in<width>(job.order), T::task(), staged[T::index()]);
  } else {
    part_family(T{}, job, order_in<width>(job.order), T::task(), staged[T::index()]);
  }
}

template <class Real, int width, int derivatives>
__global__ void __launch_bounds__(L2PTeam::block_threads)
    l2p_kernel(const __grid_constant__ LocalsToPoints<Real> job) {
  __shared__ StagedPieces<Real, width, l2p_batch<Real, width>> staged;
  const int order = derivatives == 2 ? job.basis.order : order_in<width>(job.basis.order);
  locals_to_points<derivatives, Number<Real>>(L2PTeam{}, job, order, L2PTeam::task(), staged);
}

template <class T, class Job>
void launch_teams(void (*kernel)(Job), std::int64_t tasks, Stream stream, const Job& job,
                  std::size_t shared_a_team = 0) {
  launch(kernel, ceil_div(tasks, T::in_block), T::block_threads, T::in_block * shared_a_team,
         stream, job);
}

template <class Job>
void run(const Job& job, Stream stream) {
  const int sweep = rhs_a_sweep(job);
  launch(move_kernel<Job>, ceil_div(job.points, point_threads / sweep) * (job.nrhs / sweep),
         point_threads, 0, stream, job);
}

template <class Real>
void run(const PointsToMultipoles<Real>& job, Stream stream) {
  Widths::select(job.basis.order, [&]<int width>(Constant<width>) {
    launch_teams<P2MTeam<width>>(p2m_kernel<Real, width>, task_count(job), stream, job);
  });
}

template <class Real>
void run(const Transfer<Real>& job, Stream stream) {
  Widths::select(job.order, [&]<int width>(Constant<width>) {
    constexpr int halves = transfer_halves<Real, width>;
    constexpr int shared = sizeof(StagedQuarters<Real, width, halves>);
    if (shared > shared_bytes && shared > shared_limit()) {
      fail(ErrorCode::unsupported, "order ", job.order, " needs ", shared,
           " bytes of shared memory a block, but this GPU has ", shared_limit());
    }
    launch_teams<TransferTeam<Real, width>>(
        job.upward ? transfer_kernel<Real, width, true> : transfer_kernel<Real, width, false>,
        task_count(job, halves), stream, job, shared);
  });
}

template <class Real>
void run(const LocalsToPoints<Real>& job, Stream stream) {
  with_width_and_derivatives<Widths>(
      job, [&]<int width, int derivatives>(Constant<width>, Constant<derivatives>) {
        launch_teams<L2PTeam>(l2p_kernel<Real, width, derivatives>,
                              ceil_div(piece_count(job), l2p_batch<Real, width>), stream, job);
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

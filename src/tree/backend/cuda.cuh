#pragma once

// The CUDA half of tree/backend/backend.hpp, which includes it. A reduction or a scan is one
// launch: the block that finishes last completes it, and writes what the host asks for to pinned
// memory.

#include <algorithm>

#include "core/arithmetic.hpp"
#include "core/cuda_check.hpp"

namespace farfold::detail::on_cuda {

inline constexpr int block_threads = 256;
inline constexpr int block_warps = block_threads / 32;
inline constexpr unsigned all_lanes = 0xffffffff;
/// Enough blocks to fill any card. Fewer than one an item spare the reductions their last atomics.
inline constexpr std::int64_t reduction_blocks = 1024;
/// Keeps a block's share of a tally, 2^16 votes of less than 2^16 each, within 32 bits.
inline constexpr std::int64_t votes_per_block = 1 << 16;

__device__ inline std::int64_t first_item() {
  return std::int64_t{blockIdx.x} * block_threads + threadIdx.x;
}

__device__ inline std::int64_t item_stride() { return std::int64_t{gridDim.x} * block_threads; }

/// Whether all other blocks have made this call, and so their writes can be read.
__device__ inline bool finishes_last(unsigned long long* counters) {
  __shared__ bool last;
  __syncthreads();
  if (threadIdx.x == 0) {
    auto* const finished = reinterpret_cast<unsigned*>(counters + Readback::counter_count - 1);
    __threadfence();
    last = atomicInc(finished, gridDim.x - 1) == gridDim.x - 1;
    __threadfence();
  }
  __syncthreads();
  return last;
}

/// The loops' blocks follow each other.
template <class... Bodies>
__global__ void __launch_bounds__(block_threads) for_each_kernel(Loop<Bodies>... loops) {
  std::int64_t i = first_item();
  const auto run = [&](const auto& loop) {
    if (i >= 0 && i < loop.count) loop.body(i);
    i -= round_up(loop.count, block_threads);
  };
  (run(loops), ...);
}

/// Maps signed values to unsigned ones in reverse order, and back. `no_index` becomes 0, so a
/// cleared array is ready for `atomicMax`.
__device__ constexpr unsigned long long reversed(unsigned long long value) {
  return value ^ static_cast<unsigned long long>(no_index);
}

template <std::size_t N, class Body>
__global__ void __launch_bounds__(block_threads)
    minima_kernel(std::int64_t count, Body body, unsigned long long* counters, Counts<N>* result) {
  __shared__ std::int64_t of_warps[N][block_warps];
  Counts<N> least;
  for (std::size_t k = 0; k < N; ++k) least[k] = no_index;
#pragma unroll 2
  for (std::int64_t i = first_item(); i < count; i += item_stride()) {
    const Counts<N> values = body(i);
    for (std::size_t k = 0; k < N; ++k) least[k] = min(least[k], values[k]);
  }
  for (std::size_t k = 0; k < N; ++k) {
    for (int distance = 16; distance > 0; distance /= 2) {
      least[k] = min(least[k], __shfl_xor_sync(all_lanes, least[k], distance));
    }
    if (threadIdx.x % 32 == 0) of_warps[k][threadIdx.x / 32] = least[k];
  }
  __syncthreads();
  if (threadIdx.x < N) {
    std::int64_t of_block = no_index;
    for (const std::int64_t value : of_warps[threadIdx.x]) of_block = min(of_block, value);
    atomicMax(&counters[threadIdx.x], reversed(of_block));
  }
  if (finishes_last(counters) && threadIdx.x < N) {
    (*result)[threadIdx.x] = reversed(atomicExch(&counters[threadIdx.x], 0));
  }
}

template <std::size_t N, class Body>
__global__ void __launch_bounds__(block_threads)
    tally_kernel(std::int64_t count, Body body, unsigned long long* counters, Counts<N>* result) {
  __shared__ unsigned block_sums[N];
  if (threadIdx.x < N) block_sums[threadIdx.x] = 0;
  __syncthreads();
  // A thread's votes mostly go to one bin, so it adds them up until the bin changes.
  int bin = 0;
  unsigned sum = 0;
  for (std::int64_t i = first_item(); i < count; i += item_stride()) {
    const Vote vote = body(i);
    if (vote.weight == 0) continue;
    if (vote.bin != bin) {
      if (sum != 0) atomicAdd(&block_sums[bin], sum);
      bin = vote.bin;
      sum = 0;
    }
    sum += vote.weight;
  }
  if (sum != 0) atomicAdd(&block_sums[bin], sum);
  __syncthreads();
  if (threadIdx.x < N && block_sums[threadIdx.x] != 0) {
    atomicAdd(&counters[threadIdx.x], static_cast<unsigned long long>(block_sums[threadIdx.x]));
  }
  if (finishes_last(counters) && threadIdx.x < N) {
    (*result)[threadIdx.x] = atomicExch(&counters[threadIdx.x], 0);
  }
}

/// The sums of `own` over the block's threads before this one. A kernel calls it once for a type.
template <class T, std::size_t N>
__device__ std::array<T, N> sums_before(const std::array<T, N>& own) {
  __shared__ T of_warps[N][block_warps];
  std::array<T, N> sums = own;
  for (std::size_t k = 0; k < N; ++k) {
    for (unsigned distance = 1; distance < 32; distance *= 2) {
      const T other = __shfl_up_sync(all_lanes, sums[k], distance);
      if (threadIdx.x % 32 >= distance) sums[k] += other;
    }
    if (threadIdx.x % 32 == 31) of_warps[k][threadIdx.x / 32] = sums[k];
  }
  __syncthreads();
  for (std::size_t k = 0; k < N; ++k) {
    sums[k] -= own[k];
    for (unsigned warp = 0; warp < block_warps; ++warp) {
      sums[k] += warp < threadIdx.x / 32 ? of_warps[k][warp] : 0;
    }
  }
  return sums;
}

/// A block takes a tile.
template <class Sums, std::size_t N, class Body, class Report>
__global__ void __launch_bounds__(block_threads)
    scan_kernel(std::int64_t count, Body body, Sums sums, Report report,
                unsigned long long* counters, Counts<N>* result) {
  constexpr int items = Sums::tile / block_threads;
  const std::int64_t first = first_item() * items;
  typename Sums::Values values[items];
  typename Sums::Values sum{};
#pragma unroll
  for (int i = 0; i < items; ++i) {
    values[i] = first + i < count ? body(first + i) : typename Sums::Values{};
  }
  for (const auto& value : values) add(sum, value);
  sum = sums_before(sum);
  for (int i = 0; i < items; ++i) {
    sums.in_tile[first + i] = sum;
    add(sum, values[i]);
  }
  typename Sums::Totals total{};
  if (threadIdx.x == block_threads - 1) {
    add(total, sum);
    sums.tiles[blockIdx.x] = total;
  }
  if (!finishes_last(counters)) return;

  const unsigned share = ceil_div(gridDim.x, block_threads);
  const unsigned end = min((threadIdx.x + 1) * share, gridDim.x);
  total = {};
#pragma unroll 1
  for (unsigned tile = threadIdx.x * share; tile < end; ++tile) add(total, sums.tiles[tile]);
  total = sums_before(total);
#pragma unroll 1
  for (unsigned tile = threadIdx.x * share; tile < end; ++tile) {
    const auto own = sums.tiles[tile];
    sums.tiles[tile] = total;
    add(total, own);
  }
  if constexpr (N != 0) {
    __syncthreads();
    if (threadIdx.x < N) (*result)[threadIdx.x] = report(sums, threadIdx.x);
  }
}

/// Unlike <<<>>>, this reports its own status, not an error that the caller or its allocator left.
template <class... Parameters, class... Arguments>
void launch(Workspace& workspace, std::int64_t blocks, void (*kernel)(Parameters...),
            const Arguments&... arguments) {
  cudaLaunchConfig_t config{};
  config.gridDim = static_cast<unsigned>(blocks);
  config.blockDim = block_threads;
  config.stream = workspace.stream().handle();
  check_cuda(cudaLaunchKernelEx(&config, kernel, arguments...), "building a tree or its lists");
}

template <class... Bodies>
void for_each(Workspace& workspace, const Loop<Bodies>&... loops) {
  const std::int64_t blocks = (ceil_div(loops.count, block_threads) + ...);
  if (blocks != 0) launch(workspace, blocks, for_each_kernel<Bodies...>, loops...);
}

template <std::size_t N, class Body>
void reduce(Workspace& workspace, std::int64_t count, int least_items, Body body, Counts<N>* result,
            void (*kernel)(std::int64_t, Body, unsigned long long*, Counts<N>*)) {
  static_assert(N <= block_threads);
  static_assert(N < Readback::counter_count);
  const std::int64_t blocks = std::max(
      std::clamp(ceil_div(count, least_items * block_threads), std::int64_t{1}, reduction_blocks),
      ceil_div(count, votes_per_block));
  launch(workspace, blocks, kernel, count, body, workspace.readback().counters, result);
}

template <std::size_t N, class Body>
void start_minima(Workspace& workspace, std::int64_t count, Body body, Counts<N>* result) {
  reduce<N>(workspace, count, 4, body, result, minima_kernel<N, Body>);
}

template <std::size_t N, class Body>
void start_tally(Workspace& workspace, std::int64_t count, Body body, Counts<N>* result) {
  reduce<N>(workspace, count, 1, body, result, tally_kernel<N, Body>);
}

template <class Sums, std::size_t N, class Body, class Report>
void start_scan(Workspace& workspace, std::int64_t count, Body body, Sums sums, Report report,
                Counts<N>* result) {
  static_assert(N <= block_threads && Sums::tile % block_threads == 0);
  launch(workspace, Sums::tiles_for(count), scan_kernel<Sums, N, Body, Report>, count, body, sums,
         report, workspace.readback().counters, result);
}

__device__ inline Task task_of(std::int64_t call, int parts) {
  const auto part = static_cast<int>(call % parts);
  return {call / parts, part, part + 1};
}

__device__ inline std::uint32_t join_bits(std::uint32_t bits) {
  return __ballot_sync(all_lanes, bits != 0);
}

/// The warp takes its lanes' arrays in turn, since it's slow to write a few bytes to many places.
__device__ inline void fill_together(std::int32_t* to, int count, std::int32_t value) {
#pragma unroll 4
  for (int lane = 0; lane < 32; ++lane) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): a shuffle takes integers
    auto* const its = reinterpret_cast<std::int32_t*>(
        __shfl_sync(all_lanes, reinterpret_cast<std::uintptr_t>(to), lane));
    const int its_count = __shfl_sync(all_lanes, count, lane);
    const std::int32_t its_value = __shfl_sync(all_lanes, value, lane);
#pragma unroll 1
    for (int i = threadIdx.x % 32; i < its_count; i += 32) its[i] = its_value;
  }
  __syncwarp();
}

__device__ inline std::uint64_t atomic_min(std::uint64_t& place, std::uint64_t value) {
  return atomicMin(reinterpret_cast<unsigned long long*>(&place), value);
}

__device__ inline std::uint32_t atomic_or(std::uint32_t& place, std::uint32_t bits) {
  return atomicOr(&place, bits);
}

__device__ inline bool atomic_claim(std::int32_t& place, std::int32_t value) {
  return atomicCAS(&place, -1, value) == -1;
}

__device__ inline void raise_flag(std::uint32_t& flag) { flag = 1; }

__device__ inline int count_ones(std::uint32_t bits) { return __popc(bits); }

__device__ inline int leading_zeros(std::uint64_t bits) {
  return __clzll(static_cast<long long>(bits));
}

}  // namespace farfold::detail::on_cuda

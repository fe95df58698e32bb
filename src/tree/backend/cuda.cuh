#pragma once

// The CUDA half of tree/backend/backend.hpp, which includes it.

#include <algorithm>

#include "core/arithmetic.hpp"
#include "core/cuda_check.hpp"

namespace farfold::detail::on_cuda {

inline constexpr int block_threads = 256;
/// Enough blocks to fill any card. Fewer than one an item spare the reductions their last atomics.
inline constexpr std::int64_t reduction_blocks = 2048;
/// Keeps a block's share of a tally, 2^16 votes of less than 2^16 each, within 32 bits.
inline constexpr std::int64_t votes_per_block = 1 << 16;

__device__ inline std::int64_t first_item() {
  return std::int64_t{blockIdx.x} * block_threads + threadIdx.x;
}

__device__ inline std::int64_t item_stride() { return std::int64_t{gridDim.x} * block_threads; }

template <class Body>
__global__ void __launch_bounds__(block_threads) for_each_kernel(std::int64_t count, Body body) {
  if (const std::int64_t i = first_item(); i < count) body(i);
}

/// Maps signed values to unsigned ones in reverse order, and back. `no_index` becomes 0, so a
/// cleared array is ready for `atomicMax`.
FARFOLD_HOST_DEVICE constexpr std::uint64_t reversed(std::uint64_t value) {
  return value ^ static_cast<std::uint64_t>(no_index);
}

template <std::size_t N, class Body>
__global__ void __launch_bounds__(block_threads)
    minima_kernel(std::int64_t count, Body body, unsigned long long* result) {
  __shared__ unsigned long long block_best[N];
  if (threadIdx.x < N) block_best[threadIdx.x] = 0;
  __syncthreads();
  unsigned long long best[N] = {};
  for (std::int64_t i = first_item(); i < count; i += item_stride()) {
    const Counts<N> values = body(i);
    for (std::size_t k = 0; k < N; ++k) {
      best[k] = max(best[k], static_cast<unsigned long long>(reversed(values[k])));
    }
  }
  for (std::size_t k = 0; k < N; ++k) {
    for (int distance = 16; distance > 0; distance /= 2) {
      best[k] = max(best[k], __shfl_xor_sync(0xffffffff, best[k], distance));
    }
    if (threadIdx.x % 32 == 0) atomicMax(&block_best[k], best[k]);
  }
  __syncthreads();
  if (threadIdx.x < N) atomicMax(&result[threadIdx.x], block_best[threadIdx.x]);
}

template <std::size_t N, class Body>
__global__ void __launch_bounds__(block_threads)
    tally_kernel(std::int64_t count, Body body, unsigned long long* result) {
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
    atomicAdd(&result[threadIdx.x], static_cast<unsigned long long>(block_sums[threadIdx.x]));
  }
}

/// Unlike <<<>>>, this reports its own status, not an error that the caller or its allocator left.
template <class... Arguments>
void launch(Workspace& workspace, std::int64_t blocks, void (*kernel)(Arguments...),
            const Arguments&... arguments) {
  cudaLaunchConfig_t config{};
  config.gridDim = static_cast<unsigned>(blocks);
  config.blockDim = block_threads;
  config.stream = workspace.stream().handle();
  check_cuda(cudaLaunchKernelEx(&config, kernel, arguments...), "building a tree or its lists");
}

template <class Body>
void for_each(Workspace& workspace, std::int64_t count, Body body) {
  if (count == 0) return;
  launch(workspace, ceil_div(count, block_threads), for_each_kernel<Body>, count, body);
}

/// Runs a kernel that folds its items into N cleared words, and reads them.
template <std::size_t N, class Body>
Counts<N> reduce(Workspace& workspace, std::int64_t count, Body body,
                 void (*kernel)(std::int64_t, Body, unsigned long long*)) {
  static_assert(N <= block_threads);
  const Workspace::Frame frame(workspace);
  auto* result = workspace.take_filled<Counts<N>>(1, 0, "a reduction");
  const std::int64_t blocks =
      std::max(std::clamp(ceil_div(count, block_threads), std::int64_t{1}, reduction_blocks),
               ceil_div(count, votes_per_block));
  launch(workspace, blocks, kernel, count, body, reinterpret_cast<unsigned long long*>(result));
  return workspace.read(result);
}

template <std::size_t N, class Body>
Counts<N> minima(Workspace& workspace, std::int64_t count, Body body) {
  Counts<N> least = reduce<N>(workspace, count, body, minima_kernel<N, Body>);
  for (std::int64_t& value : least) value = static_cast<std::int64_t>(reversed(value));
  return least;
}

template <std::size_t N, class Body>
Counts<N> tally(Workspace& workspace, std::int64_t count, Body body) {
  return reduce<N>(workspace, count, body, tally_kernel<N, Body>);
}

__device__ inline Task task_of(std::int64_t call, int parts) {
  const auto part = static_cast<int>(call % parts);
  return {call / parts, part, part + 1};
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

__device__ inline int count_ones(std::uint32_t bits) { return __popc(bits); }

__device__ inline int leading_zeros(std::uint64_t bits) {
  return __clzll(static_cast<long long>(bits));
}

}  // namespace farfold::detail::on_cuda

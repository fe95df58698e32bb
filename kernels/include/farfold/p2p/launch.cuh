#pragma once

// The direct interaction on CUDA, for a Pair that nvcc compiles.

#include <cuda_runtime.h>

#include "farfold/p2p/direct.hpp"
#include "farfold/p2p/warp.cuh"

namespace farfold::detail {

/// A Pair of one input, with what it adds at distance zero.
template <class Real, class Pair>
struct LimitedPair : Pair {
  LimitedPair(const Pair& pair, Limits limits) : Pair(pair), has_limits(!limits.empty()) {
    for (const Limit& limit : limits) at_zero[limit.output] = static_cast<Real>(limit.value);
  }

  __device__ void add_at_zero(const Number<Real>* in, Number<Real>* sums) const {
    for (int i = 0; i < Pair::outputs; ++i) sums[i].raw += at_zero[i] * in[0].raw;
  }

  bool has_limits;
  Real at_zero[Pair::outputs] = {};
};

/// Left alone, nvcc spends a fifth more on staging, and fewer warps fit.
template <class Mode>
inline constexpr int direct_registers = sizeof(typename Mode::Real) == 8         ? 128
                                        : sizeof(typename Mode::Coordinate) == 8 ? 80
                                                                                 : 72;

template <class Mode, class Pair>
__global__ void __maxnreg__(direct_registers<Mode>)
    direct_kernel(const __grid_constant__ DirectJob job, const __grid_constant__ Pair pair) {
  sum_groups<Mode, most_held>(job, pair);
}

template <class Mode, class Pair>
__global__ void listed_kernel(const __grid_constant__ DirectJob job,
                              const __grid_constant__ Pair pair) {
  add_listed<Mode>(job, pair);
}

template <class Pair>
int launch_direct(const Pair& pair, const DirectJob& job, Limits limits, Stream stream) {
  return with_mode(job, [&]<class Mode>(Mode) {
    using Limited = LimitedPair<typename Mode::Real, Pair>;
    constexpr DirectTile tile = DirectWarp<Mode, Limited, most_held>::tile;
    const int warps = tile.warps(job.group_count);
    cudaLaunchConfig_t config = {};
    config.gridDim = job.group_count;
    config.blockDim = warps * warp_lanes;
    config.dynamicSmemBytes = std::size_t{1} * warps * tile.batch_bytes();
    config.stream = stream.handle();
    const auto kernel =
        job.has_list() ? listed_kernel<Mode, Limited> : direct_kernel<Mode, Limited>;
    return static_cast<int>(cudaLaunchKernelEx(&config, kernel, job, Limited(pair, limits)));
  });
}

/// `Direct::on_cuda` for a Pair of one input.
template <class Pair>
auto direct_on_cuda(const Pair& pair) {
  return [pair](const DirectJob& job, Limits limits, Stream stream) {
    return launch_direct(pair, job, limits, stream);
  };
}

}  // namespace farfold::detail

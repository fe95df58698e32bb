#pragma once

// Steps for `for_each_row` that have a `run<N>`, so that a CPU takes a vector at a time.

#include <bit>
#include <cstdint>

#include "farfold/p2p/number.hpp"
#include "m2l/for_each_row.hpp"

#ifdef __CUDA_ARCH__
#define FARFOLD_IN_REGISTERS _Pragma("unroll")
#else
#define FARFOLD_IN_REGISTERS
#endif

namespace farfold::detail {

/// Whether `a` is less than `b` in any lane.
template <class N>
FARFOLD_HOST_DEVICE bool any_less(const N& a, const N& b) {
  if constexpr (N::lanes == 1) {
    return a.raw < b.raw;
  } else {
    return Instructions<sizeof(N)>::any_negative((a - b).raw);
  }
}

/// The nearest whole number, for doubles below 2^51.
template <class N>
FARFOLD_HOST_DEVICE N nearest_whole(const N& x) {
  constexpr double rounder = 0x1.8p52;
  return x + rounder - rounder;
}

#ifdef __CUDACC__
/// Adds up each `part(i)` over a warp, and calls `store(i, sum)` on one of its lanes. At each
/// distance, two lanes share out the sums that they hold.
template <int count, class Part, class Store>
__device__ void sum_across_warp(const Part& part, int lane, const Store& store) {
  constexpr int padded = std::bit_ceil(unsigned{count});
  decltype(part(0).raw) sums[padded];
#pragma unroll
  for (int i = 0; i < padded; ++i) sums[i] = i < count ? part(i).raw : 0;
  int first = 0;
#pragma unroll
  for (int step = 1; step <= 5; ++step) {
    const int distance = 32 >> step;
    const int held = padded >> step;
    const bool upper = (lane & distance) != 0;
    if (held == 0) sums[0] += __shfl_xor_sync(0xffffffffU, sums[0], distance);
#pragma unroll
    for (int i = 0; i < padded / 2; ++i) {
      if (i >= held) continue;
      const auto given = upper ? sums[i] : sums[i + held];
      const auto kept = upper ? sums[i + held] : sums[i];
      sums[i] = kept + __shfl_xor_sync(0xffffffffU, given, distance);
    }
    first += upper ? held : 0;
  }
#pragma unroll
  for (int i = 0; i < (padded + 31) / 32; ++i) {
    if (lane * padded % 32 == 0 && first + i < count) store(first + i, sums[i]);
  }
}
#else
/// `for_each_row`, with vectors of `Real` on a CPU.
template <class Real, class Step>
void sweep([[maybe_unused]] const Device& device, std::int64_t rows, const Step& step,
           [[maybe_unused]] Stream stream) {
#if FARFOLD_WITH_CUDA
  if (device.is_cuda()) return launch_rows(rows, step, stream);
#endif
  const int widest = widest_vectors();
#pragma omp parallel for schedule(dynamic, 4)
  for (std::int64_t row = 0; row < rows; ++row) {
    with_vectors(widest, [&](auto bytes) {
      step.template run<Number<Real, decltype(bytes)::value>>(row, 0, 1);
    });
  }
}
#endif

}  // namespace farfold::detail

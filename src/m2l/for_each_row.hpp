#pragma once

// Runs one definition of a small step on either device.
//
// A step has `static constexpr int lanes` and `operator()(row, lane, lanes)`. Rows are independent.
// The call handles every `lanes`-th element of its row from `lane` on: a GPU gives a row
// `Step::lanes` threads, and the CPU gives it one.

#include <cstdint>

#include "farfold/cell.hpp"
#include "farfold/device.hpp"

namespace farfold::detail {

/// The lanes of a row that takes a whole block of a GPU.
inline constexpr int row_block_threads = 256;

/// A step may say how many blocks should fit a multiprocessor. Else the compiler may fill all
/// registers with what it could read again.
template <class Step>
inline constexpr int least_blocks_of = 0;
template <class Step>
  requires requires { Step::least_blocks; }
inline constexpr int least_blocks_of<Step> = Step::least_blocks;

/// Combines a value of each lane of a row, and gives all the result. The step has 32 lanes, or
/// `row_block_threads`.
template <class T, class Combine>
FARFOLD_HOST_DEVICE T across_row(T value, [[maybe_unused]] Combine combine,
                                 [[maybe_unused]] int width = 32) {
#ifdef __CUDA_ARCH__
  for (int distance = 16; distance > 0; distance /= 2) {
    value = combine(value, __shfl_xor_sync(0xffffffffU, value, distance));
  }
  if (width == row_block_threads) {
    __shared__ T warps[row_block_threads / 32];
    __syncthreads();
    if (threadIdx.x % 32 == 0) warps[threadIdx.x / 32] = value;
    __syncthreads();
    value = warps[0];
    for (int warp = 1; warp < row_block_threads / 32; ++warp) value = combine(value, warps[warp]);
  }
#endif
  return value;
}

FARFOLD_HOST_DEVICE inline double row_sum(double value, int width = 32) {
  return across_row(value, [](double a, double b) { return a + b; }, width);
}

template <class T>
FARFOLD_HOST_DEVICE T row_maximum(T value, int width = 32) {
  return across_row(value, [](T a, T b) { return a < b ? b : a; }, width);
}

/// Enqueues a step on the current device. Defined in builds with CUDA, for the steps in steps.cu.
template <class Step>
void launch_rows(std::int64_t rows, const Step& step, Stream stream);

template <class Step>
void for_each_row([[maybe_unused]] const Device& device, std::int64_t rows, const Step& step,
                  [[maybe_unused]] Stream stream) {
#if FARFOLD_WITH_CUDA
  if (device.is_cuda()) return launch_rows(rows, step, stream);
#endif
#pragma omp parallel for schedule(static) if (rows > 64)
  for (std::int64_t row = 0; row < rows; ++row) step(row, 0, 1);
}

}  // namespace farfold::detail

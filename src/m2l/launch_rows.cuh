#pragma once

// The steps of `for_each_row` as CUDA kernels. A layer instantiates `launch_rows` for its own.

#include <cstdint>

#include "core/arithmetic.hpp"
#include "cuda/launch.cuh"
#include "m2l/for_each_row.hpp"

namespace farfold::detail {

template <class Step>
__global__ void __launch_bounds__(row_block_threads, least_blocks_of<Step>)
    run_rows(std::int64_t rows, const __grid_constant__ Step step) {
  const std::int64_t thread = std::int64_t{blockIdx.x} * row_block_threads + threadIdx.x;
  const std::int64_t row = thread / Step::lanes;
  if (row < rows) step(row, static_cast<int>(thread % Step::lanes), Step::lanes);
}

template <class Step>
void launch_rows(std::int64_t rows, const Step& step, Stream stream) {
  gpu::launch(run_rows<Step>, ceil_div(rows * Step::lanes, row_block_threads), row_block_threads, 0,
              stream, rows, step);
}

}  // namespace farfold::detail

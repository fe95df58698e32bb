#pragma once

// Runs one definition of a small step on either device.
//
// A step has `static constexpr int lanes` and `operator()(row, lane, lanes)`. Rows are independent.
// The call handles every `lanes`-th element of its row from `lane` on: a GPU gives a row
// `Step::lanes` threads, and the CPU gives it one.

#include <cstdint>

#include "farfold/device.hpp"

namespace farfold::detail {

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

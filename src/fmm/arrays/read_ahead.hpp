#pragma once

#include <cstdint>

#include "farfold/cell.hpp"

namespace farfold::detail {

/// Calls `use(i, read(i))` for a lane's share of `begin` <= i < `end`, in a step of `for_each_row`.
/// A GPU reads several values before it uses the first, so that their waits for memory overlap.
template <class Read, class Use>
FARFOLD_HOST_DEVICE void read_ahead(std::int64_t begin, std::int64_t end, int lane, int width,
                                    const Read& read, const Use& use) {
#ifdef __CUDA_ARCH__
  constexpr int batch = 4;
  for (std::int64_t i = begin + lane; i < end; i += batch * width) {
    decltype(read(i)) values[batch];
#pragma unroll
    for (int k = 0; k < batch; ++k) values[k] = read(i + k * width < end ? i + k * width : i);
#pragma unroll
    for (int k = 0; k < batch; ++k) {
      if (i + k * width < end) use(i + k * width, values[k]);
    }
  }
#else
  for (std::int64_t i = begin + lane; i < end; i += width) use(i, read(i));
#endif
}

}  // namespace farfold::detail

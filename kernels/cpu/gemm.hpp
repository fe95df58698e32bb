#pragma once

#include <cstdint>

namespace farfold::detail::cpu {

/// C = A * B. A is m x k, B is k x n and C is m x n, all row-major, with `lda`, `ldb` and `ldc`
/// elements from row to row. Any size may be 0, and nothing need be aligned. C overlaps neither
/// input. Runs on the calling thread and allocates nothing.
void gemm(std::int64_t m, std::int64_t n, std::int64_t k, const double* a, std::int64_t lda,
          const double* b, std::int64_t ldb, double* c, std::int64_t ldc);

}  // namespace farfold::detail::cpu

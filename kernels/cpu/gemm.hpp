#pragma once

#include <cstdint>

namespace farfold::detail::cpu {

/// C = A * B, or C += A * B if `accumulate`. A is m x k, B is k x n and C is m x n, all row-major,
/// with `lda`, `ldb` and `ldc` elements from row to row. Any size may be 0, and nothing need be
/// aligned. C overlaps neither input, and is not read unless `accumulate`.
///
/// Runs on the calling thread and allocates nothing.
void gemm(std::int64_t m, std::int64_t n, std::int64_t k, const float* a, std::int64_t lda,
          const float* b, std::int64_t ldb, float* c, std::int64_t ldc, bool accumulate = false);
void gemm(std::int64_t m, std::int64_t n, std::int64_t k, const double* a, std::int64_t lda,
          const double* b, std::int64_t ldb, double* c, std::int64_t ldc, bool accumulate = false);

}  // namespace farfold::detail::cpu

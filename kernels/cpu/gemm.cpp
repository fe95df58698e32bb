#include "cpu/gemm.hpp"

#include <algorithm>
#include <cstdint>

#include "cpu/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/gemm.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace farfold::detail::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr int tile_rows = 6;
constexpr int tile_vectors = HWY_TARGET <= HWY_AVX3 ? 4 : 2;
constexpr std::int64_t block_rows = 192;
constexpr std::int64_t block_depth = 192;

constexpr int lanes = static_cast<int>(hn::MaxLanes(hn::ScalableTag<double>()));
constexpr int panel_width = tile_vectors * lanes;

/// Copies `columns` columns of B into a panel, and fills the rest of it with zeros.
void pack_panel(const double* b, std::int64_t ldb, int depth, int columns, double* panel) {
  for (int p = 0; p < depth; ++p, b += ldb, panel += panel_width) {
    if (columns == panel_width) {
      hwy::CopyBytes<sizeof(double) * panel_width>(b, panel);
    } else {
      std::fill(std::copy_n(b, columns, panel), panel + panel_width, 0.0);
    }
  }
}

/// The product of up to `tile_rows` rows of A with a panel.
HWY_INLINE void multiply_panel(const double* a, std::int64_t lda, int rows, const double* panel,
                               int depth, double* product) {
  const hn::ScalableTag<double> d;
  const double* row[tile_rows];
  hn::Vec<decltype(d)> sum[tile_rows][tile_vectors];
#pragma GCC unroll 8
  for (int r = 0; r < tile_rows; ++r) {
    row[r] = a + std::min(r, rows - 1) * lda;
#pragma GCC unroll 8
    for (int v = 0; v < tile_vectors; ++v) sum[r][v] = hn::Zero(d);
  }
  for (int p = 0; p < depth; ++p, panel += panel_width) {
#pragma GCC unroll 8
    for (int r = 0; r < tile_rows; ++r) {
      const auto factor = hn::Set(d, row[r][p]);
#pragma GCC unroll 8
      for (int v = 0; v < tile_vectors; ++v) {
        sum[r][v] = hn::MulAdd(factor, hn::Load(d, panel + v * lanes), sum[r][v]);
      }
    }
  }
#pragma GCC unroll 8
  for (int r = 0; r < tile_rows; ++r) {
#pragma GCC unroll 8
    for (int v = 0; v < tile_vectors; ++v) {
      hn::Store(sum[r][v], d, product + r * panel_width + v * lanes);
    }
  }
}

HWY_INLINE void update_row(const double* from, int columns, bool accumulate, double* to) {
  const hn::ScalableTag<double> d;
  int j = 0;
  for (; j + lanes <= columns; j += lanes) {
    const auto value = hn::Load(d, from + j);
    hn::StoreU(accumulate ? hn::Add(value, hn::LoadU(d, to + j)) : value, d, to + j);
  }
  for (; j < columns; ++j) to[j] = accumulate ? to[j] + from[j] : from[j];
}

/// A block of A stays in L2 while panels of B pass through L1.
void multiply_block(int m, std::int64_t n, int depth, const double* a, std::int64_t lda,
                    const double* b, std::int64_t ldb, double* c, std::int64_t ldc,
                    bool accumulate) {
  HWY_ALIGN double panel[block_depth * panel_width];
  HWY_ALIGN double product[tile_rows * panel_width];
  for (std::int64_t j = 0; j < n; j += panel_width) {
    const int columns = static_cast<int>(std::min<std::int64_t>(panel_width, n - j));
    pack_panel(b + j, ldb, depth, columns, panel);
    for (int i = 0; i < m; i += tile_rows) {
      const int rows = std::min(tile_rows, m - i);
      multiply_panel(a + i * lda, lda, rows, panel, depth, product);
      for (int r = 0; r < rows; ++r) {
        update_row(product + r * panel_width, columns, accumulate, c + (i + r) * ldc + j);
      }
    }
  }
}

void multiply(std::int64_t m, std::int64_t n, std::int64_t k, const double* a, std::int64_t lda,
              const double* b, std::int64_t ldb, double* c, std::int64_t ldc) {
  for (std::int64_t i = 0; i < m; i += block_rows) {
    // An empty sum still sets C.
    for (std::int64_t p = 0; p == 0 || p < k; p += block_depth) {
      multiply_block(static_cast<int>(std::min(block_rows, m - i)), n,
                     static_cast<int>(std::min(block_depth, k - p)), a + i * lda + p, lda,
                     b + p * ldb, ldb, c + i * ldc, ldc, p > 0);
    }
  }
}

}  // namespace
}  // namespace farfold::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace farfold::detail::cpu {

HWY_EXPORT(multiply);

void gemm(std::int64_t m, std::int64_t n, std::int64_t k, const double* a, std::int64_t lda,
          const double* b, std::int64_t ldb, double* c, std::int64_t ldc) {
  HWY_DYNAMIC_DISPATCH(multiply)(m, n, k, a, lda, b, ldb, c, ldc);
}

}  // namespace farfold::detail::cpu
#endif

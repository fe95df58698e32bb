#pragma once

// One warp-wide matrix product for each number format, on every architecture from sm_75 on.

#include <cstring>

#include "cuda/modes.hpp"

/// Arrays stay in registers only if everything that touches them is inlined.
#define FARFOLD_INLINE __device__ __forceinline__

namespace farfold::detail::gpu {

inline constexpr int warp_size = 32;
inline constexpr unsigned whole_warp = 0xffffffffU;

FARFOLD_INLINE int lane_id() { return threadIdx.x % warp_size; }
FARFOLD_INLINE int warp_id() { return threadIdx.x / warp_size; }
/// A lane holds this row of a tile, and the row 8 below it.
FARFOLD_INLINE int lane_row() { return lane_id() / 4; }
/// Which of a row's four packs a lane holds.
FARFOLD_INLINE int lane_pack() { return lane_id() % 4; }

template <class To, class From>
FARFOLD_INLINE To bits_as(const From& from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof(To));
  return to;
}

template <class T>
FARFOLD_INLINE T* dynamic_shared() {
  extern __shared__ __align__(128) uint4 shared_memory[];
  return reinterpret_cast<T*>(shared_memory);
}

FARFOLD_INLINE unsigned shared_address(const void* pointer) {
  return static_cast<unsigned>(__cvta_generic_to_shared(pointer));
}

/// A lane's share of one row of a chunk.
template <class T>
struct alignas(2 * sizeof(T)) Pack {
  static constexpr int words = 2;
  T word[words];
};

template <>
struct alignas(16) Pack<Half> {
  static constexpr int words = 4;
  __half2 word[words];
};

template <class T>
FARFOLD_INLINE Pack<T> operator+(Pack<T> a, const Pack<T>& b) {
  for (int i = 0; i < a.words; ++i) a.word[i] = a.word[i] + b.word[i];
  return a;
}

template <class T>
FARFOLD_INLINE Pack<T> operator-(Pack<T> a, const Pack<T>& b) {
  for (int i = 0; i < a.words; ++i) a.word[i] = a.word[i] - b.word[i];
  return a;
}

/// Loads a pack or weights that no running kernel writes.
template <class Value>
FARFOLD_INLINE Value load_constant(const Value* address) {
  using Raw = std::conditional_t<sizeof(Value) == 16, uint4, uint2>;
  return bits_as<Value>(__ldg(reinterpret_cast<const Raw*>(address)));
}

/// A lane's share of a 16 x 8 result: columns 2 t and 2 t + 1 of its upper row, then of its lower.
template <class T>
struct Sums {
  std::conditional_t<is_half<T>, float, T> value[4];
};

/// A lane's share of 16 rows of one chunk.
template <class T>
struct Rows {
  Pack<T> upper, lower;
};

template <class T>
FARFOLD_INLINE Rows<T> operator+(const Rows<T>& a, const Rows<T>& b) {
  return {a.upper + b.upper, a.lower + b.lower};
}

template <class T>
FARFOLD_INLINE Rows<T> operator-(const Rows<T>& a, const Rows<T>& b) {
  return {a.upper - b.upper, a.lower - b.lower};
}

/// sums += rows * weights without tensor cores.
template <class T>
FARFOLD_INLINE void multiply_by_shuffles(Sums<T>& sums, const Rows<T>& rows, Pack<T> column) {
  // Summed apart, the chunk rounds the long running sum once.
  Sums<T> product = {};
#pragma unroll 1
  for (int pack = 0; pack < 4; ++pack) {
    for (int k = 0; k < 2; ++k) {
      const T upper = __shfl_sync(whole_warp, rows.upper.word[k], pack, 4);
      const T lower = __shfl_sync(whole_warp, rows.lower.word[k], pack, 4);
      for (int c = 0; c < 2; ++c) {
        const T weight = __shfl_sync(whole_warp, column.word[k], 8 * lane_pack() + 4 * c + pack);
        product.value[c] += upper * weight;
        product.value[2 + c] += lower * weight;
      }
    }
  }
  for (int i = 0; i < 4; ++i) sums.value[i] += product.value[i];
}

FARFOLD_INLINE void multiply_add(Sums<Half>& sums, const Rows<Half>& rows,
                                 const Weights<Half>& weights) {
  auto& [d0, d1, d2, d3] = sums.value;
  const auto column = bits_as<Pack<Half>>(weights);
  const auto word = [](const Pack<Half>& pack, int i) { return bits_as<unsigned>(pack.word[i]); };
#if __CUDA_ARCH__ >= 800
  for (int i = 0; i < 4; i += 2) {
    asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32"
        " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
        : "+f"(d0), "+f"(d1), "+f"(d2), "+f"(d3)
        : "r"(word(rows.upper, i)), "r"(word(rows.lower, i)), "r"(word(rows.upper, i + 1)),
          "r"(word(rows.lower, i + 1)), "r"(word(column, i)), "r"(word(column, i + 1)));
  }
#else
  for (int i = 0; i < 4; ++i) {
    asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32"
        " {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
        : "+f"(d0), "+f"(d1), "+f"(d2), "+f"(d3)
        : "r"(word(rows.upper, i)), "r"(word(rows.lower, i)), "r"(word(column, i)));
  }
#endif
}

FARFOLD_INLINE void multiply_add(Sums<double>& sums, const Rows<double>& rows,
                                 const Weights<double>& weights) {
#if __CUDA_ARCH__ >= 900
  auto& [d0, d1, d2, d3] = sums.value;
  asm("mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64"
      " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+d"(d0), "+d"(d1), "+d"(d2), "+d"(d3)
      : "d"(rows.upper.word[0]), "d"(rows.lower.word[0]), "d"(rows.upper.word[1]),
        "d"(rows.lower.word[1]), "d"(weights.values[0]), "d"(weights.values[1]));
#elif __CUDA_ARCH__ >= 800
  for (int k = 0; k < 2; ++k) {
    for (int half = 0; half < 2; ++half) {
      asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
          : "+d"(sums.value[2 * half]), "+d"(sums.value[2 * half + 1])
          : "d"((half == 0 ? rows.upper : rows.lower).word[k]), "d"(weights.values[k]));
    }
  }
#else
  multiply_by_shuffles(sums, rows, {weights.values[0], weights.values[1]});
#endif
}

#if __CUDA_ARCH__ >= 800
FARFOLD_INLINE Pack<float> round_to_tf32(Pack<float> pack) {
  for (float& word : pack.word) word = __uint_as_float((__float_as_uint(word) + 0x1000) & ~0x1fffU);
  return pack;
}

FARFOLD_INLINE void multiply_add_tf32(Sums<float>& sums, const Rows<float>& rows,
                                      const float* column) {
  auto& [d0, d1, d2, d3] = sums.value;
  asm("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32"
      " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+f"(d0), "+f"(d1), "+f"(d2), "+f"(d3)
      : "r"(__float_as_uint(rows.upper.word[0])), "r"(__float_as_uint(rows.lower.word[0])),
        "r"(__float_as_uint(rows.upper.word[1])), "r"(__float_as_uint(rows.lower.word[1])),
        "r"(__float_as_uint(column[0])), "r"(__float_as_uint(column[1])));
}
#endif

/// Three TF32 products make one of float accuracy. Tensor cores round their sums toward zero, so
/// the running sum is kept outside them.
FARFOLD_INLINE void multiply_add(Sums<float>& sums, const Rows<float>& rows,
                                 const Weights<float>& weights) {
  const float* w = weights.values;
#if __CUDA_ARCH__ >= 800
  const Rows<float> high = {round_to_tf32(rows.upper), round_to_tf32(rows.lower)};
  Sums<float> product = {};
  multiply_add_tf32(product, {rows.upper - high.upper, rows.lower - high.lower}, w);
  multiply_add_tf32(product, high, w + 2);
  multiply_add_tf32(product, high, w);
  for (int i = 0; i < 4; ++i) sums.value[i] += product.value[i];
#else
  multiply_by_shuffles(sums, rows, {w[0] + w[2], w[1] + w[3]});
#endif
}

}  // namespace farfold::detail::gpu

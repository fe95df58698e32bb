#pragma once

// The CPU's vectors, as far as the compiler's operators don't reach. A functor is compiled in its
// user's translation unit, so this uses no library and no compiler flag.

#include <cmath>
#include <cstdint>
#include <type_traits>

#include "farfold/cell.hpp"

namespace farfold::detail {

/// `bytes` bytes of values. Vectors are passed by reference only: by value, their calling
/// convention would depend on the instruction set of each function.
template <class Real, int bytes>
struct VectorOf {
#ifndef __CUDACC_RTC__
  using Type [[gnu::vector_size(bytes)]] = Real;
#endif
};

template <class Real>
struct VectorOf<Real, sizeof(Real)> {
  using Type = Real;
};

/// Each function changes a `V& v` in place. Those for one value, or 16 bytes, suit every machine.
template <int bytes>
struct Instructions {
  template <class Real>
  static constexpr int estimate_bits = 0;

  template <class V, class Real>
  FARFOLD_HOST_DEVICE static void broadcast(V& v, Real value) {
    v = value - V{};
  }

  template <class V>
  FARFOLD_HOST_DEVICE static void keep_if_positive(V& v, const V& test) {
    v = test > 0 ? v : V{};
  }

  template <class V>
  FARFOLD_HOST_DEVICE static void raise_to(V& v, const V& least) {
    v = v < least ? least : v;
  }

  template <class V>
  FARFOLD_HOST_DEVICE static void lower_to(V& v, const V& most) {
    v = most < v ? most : v;
  }

  template <class V>
  FARFOLD_HOST_DEVICE static bool any_negative(const V& v) {
    bool any = false;
    for (unsigned i = 0; i < bytes / sizeof(v[0]); ++i) any |= v[i] < 0;
    return any;
  }

  template <class V>
  FARFOLD_HOST_DEVICE static void square_root(V& v) {
    if constexpr (std::is_floating_point_v<V>) {
      v = std::sqrt(v);
    } else {
      for (unsigned i = 0; i < bytes / sizeof(v[0]); ++i) v[i] = std::sqrt(v[i]);
    }
  }

  /// Hides where `v` came from.
  template <class V>
  FARFOLD_HOST_DEVICE static void settle([[maybe_unused]] V& v) {
#ifdef __CUDA_ARCH__
#elif defined(__x86_64__)
    asm("" : "+x"(v));
#elif defined(__aarch64__)
    asm("" : "+w"(v));
#else
    asm("" : "+m"(v));
#endif
  }
};

#ifndef __CUDACC_RTC__
#ifdef __x86_64__

#define FARFOLD_AVX2 __attribute__((target("avx2,fma")))
#define FARFOLD_AVX512 __attribute__((target("avx2,fma,avx512f,avx512dq")))

// NOLINTBEGIN(bugprone-branch-clone): the check does not read assembly
#define FARFOLD_ASM(for_floats, for_doubles, ...) \
  if constexpr (sizeof(v[0]) == 4) {              \
    asm(for_floats : __VA_ARGS__);                \
  } else {                                        \
    asm(for_doubles : __VA_ARGS__);               \
  }

// A comparison or a broadcast is laid out for the instruction set of the function that spells it,
// even if that is inlined into a wider one. So each set spells its own.
#define FARFOLD_INSTRUCTIONS(TARGET)                                                    \
  template <class V, class Real>                                                        \
  FARFOLD_HOST_DEVICE TARGET static void broadcast(V& v, Real value) {                  \
    v = value - V{};                                                                    \
  }                                                                                     \
  template <class V>                                                                    \
  FARFOLD_HOST_DEVICE TARGET static void keep_if_positive(V& v, const V& test) {        \
    v = test > 0 ? v : V{};                                                             \
  }                                                                                     \
  template <class V>                                                                    \
  FARFOLD_HOST_DEVICE TARGET static void raise_to(V& v, const V& least) {               \
    FARFOLD_ASM("vmaxps %1, %2, %0", "vmaxpd %1, %2, %0", "=v"(v) : "v"(v), "v"(least)) \
  }                                                                                     \
  template <class V>                                                                    \
  FARFOLD_HOST_DEVICE TARGET static void lower_to(V& v, const V& most) {                \
    FARFOLD_ASM("vminps %1, %2, %0", "vminpd %1, %2, %0", "=v"(v) : "v"(v), "v"(most))  \
  }                                                                                     \
  template <class V>                                                                    \
  FARFOLD_HOST_DEVICE TARGET static void settle(V& v) {                                 \
    asm("" : "+v"(v));                                                                  \
  }                                                                                     \
  template <class V>                                                                    \
  FARFOLD_HOST_DEVICE TARGET static void square_root(V& v) {                            \
    FARFOLD_ASM("vsqrtps %0, %0", "vsqrtpd %0, %0", "+v"(v))                            \
  }

template <>
struct Instructions<32> {
  template <class Real>
  static constexpr int estimate_bits = sizeof(Real) == 4 ? 12 : 0;
  FARFOLD_INSTRUCTIONS(FARFOLD_AVX2)

  template <class V>
  FARFOLD_HOST_DEVICE FARFOLD_AVX2 static void estimate_inverse_root(V& v) {
    asm("vrsqrtps %1, %0" : "=x"(v) : "x"(v));
  }

  template <class V>
  FARFOLD_HOST_DEVICE FARFOLD_AVX2 static bool any_negative(const V& v) {
    int signs = 0;
    FARFOLD_ASM("vmovmskps %1, %0", "vmovmskpd %1, %0", "=r"(signs) : "x"(v))
    return signs != 0;
  }
};

template <>
struct Instructions<64> {
  template <class Real>
  static constexpr int estimate_bits = 14;
  FARFOLD_INSTRUCTIONS(FARFOLD_AVX512)

  template <class V>
  FARFOLD_HOST_DEVICE FARFOLD_AVX512 static void estimate_inverse_root(V& v) {
    FARFOLD_ASM("vrsqrt14ps %1, %0", "vrsqrt14pd %1, %0", "=v"(v) : "v"(v))
  }

  template <class V>
  FARFOLD_HOST_DEVICE FARFOLD_AVX512 static bool any_negative(const V& v) {
    std::uint16_t signs = 0;
    FARFOLD_ASM("vpmovd2m %1, %0", "vpmovq2m %1, %0", "=k"(signs) : "v"(v))
    return signs != 0;
  }
};
// NOLINTEND(bugprone-branch-clone)

template <class Body>
FARFOLD_AVX2 __attribute__((flatten)) void with_avx2(const Body& body) {
  body(std::integral_constant<int, 32>{});
}

template <class Body>
FARFOLD_AVX512 __attribute__((flatten)) void with_avx512(const Body& body) {
  body(std::integral_constant<int, 64>{});
}

#undef FARFOLD_ASM
#undef FARFOLD_INSTRUCTIONS
#undef FARFOLD_AVX2
#undef FARFOLD_AVX512

#endif

/// The bytes of this machine's widest vectors.
inline int widest_vectors() {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512dq")) return 64;
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return 32;
#endif
  return 16;
}

template <class Body>
__attribute__((flatten)) void with_baseline(const Body& body) {
  body(std::integral_constant<int, 16>{});
}

/// Calls `body` with `bytes` as a constant, compiled with all that it calls for such vectors.
template <int bytes, class Body>
void with_vectors(const Body& body) {
#ifdef __x86_64__
  if constexpr (bytes == 64) with_avx512(body);
  if constexpr (bytes == 32) with_avx2(body);
#endif
  if constexpr (bytes == 16) with_baseline(body);
}

template <class Body>
void with_vectors([[maybe_unused]] int bytes, const Body& body) {
#ifdef __x86_64__
  if (bytes == 64) return with_avx512(body);
  if (bytes == 32) return with_avx2(body);
#endif
  with_baseline(body);
}
#endif

}  // namespace farfold::detail

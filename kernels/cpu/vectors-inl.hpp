// Helpers for the Highway loops. It is compiled once for each instruction set.

#if defined(FARFOLD_CPU_VECTORS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef FARFOLD_CPU_VECTORS_INL
#undef FARFOLD_CPU_VECTORS_INL
#else
#define FARFOLD_CPU_VECTORS_INL
#endif

#include "cpu/targets.hpp"
// The choice of targets comes first.
#include <hwy/highway.h>

/// Arrays of vectors stay in registers only if the loops over them are unrolled.
#define FARFOLD_UNROLL _Pragma("GCC unroll 16")

HWY_BEFORE_NAMESPACE();
namespace farfold::detail::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <class T>
using Tag = hn::ScalableTag<T>;
template <class T>
using Vector = hn::Vec<Tag<T>>;
template <class T>
inline constexpr int lanes = static_cast<int>(hn::MaxLanes(Tag<T>()));

/// `hadamard` of folding.hpp, on any power of two of vectors.
template <class V, int Count>
HWY_INLINE void hadamard_vectors(V (&v)[Count]) {
  FARFOLD_UNROLL
  for (int stage = 0; stage < 3; ++stage) {
    FARFOLD_UNROLL
    for (int low = 0; low < Count; ++low) {
      const int high = low | 1 << stage;
      if (high == low || high >= Count) continue;
      const V difference = hn::Sub(v[low], v[high]);
      v[low] = hn::Add(v[low], v[high]);
      v[high] = difference;
    }
  }
}

}  // namespace farfold::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

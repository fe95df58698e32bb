// Helpers for the Highway loops. loops.cpp includes it once for each instruction set.

/// Arrays of vectors stay in registers only if the loops over them are unrolled.
#define FARFOLD_UNROLL _Pragma("GCC unroll 16")
/// Follows the parameters of a lambda that works on vectors.
#define FARFOLD_LAMBDA __attribute__((always_inline)) HWY_ATTR

namespace farfold::detail::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <class T>
using Tag = hn::ScalableTag<T>;
template <class T>
using Vector = hn::Vec<Tag<T>>;
template <class T>
inline constexpr int lanes = static_cast<int>(hn::MaxLanes(Tag<T>()));

template <class Body, int... Index>
HWY_INLINE void unroll(const Body& body, std::integer_sequence<int, Index...> /*indices*/) {
  (body(Index), ...);
}

/// Calls `body(0)` to `body(Count - 1)`. GCC needs this in place of `FARFOLD_UNROLL` to keep an
/// array in registers across several loops.
template <int Count, class Body>
HWY_INLINE void unroll(const Body& body) {
  unroll(body, std::make_integer_sequence<int, Count>());
}

/// `hadamard` of folding.hpp, on 2, 4 or 8 vectors.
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

HWY_INLINE Vector<float> even_modes(Vector<BfloatPair> pairs) {
  return hn::BitCast(Tag<float>(), hn::ShiftLeft<16>(pairs));
}

HWY_INLINE Vector<float> odd_modes(Vector<BfloatPair> pairs) {
  return hn::BitCast(Tag<float>(), hn::And(pairs, hn::Set(Tag<BfloatPair>(), bfloat_mask)));
}

/// `to_bfloats` in every lane.
HWY_INLINE Vector<BfloatPair> pair_modes(Vector<float> even, Vector<float> odd) {
  const Tag<BfloatPair> d;
  const auto half = hn::Set(d, bfloat_half_unit);
  return hn::OrAnd(hn::ShiftRight<16>(hn::Add(hn::BitCast(d, even), half)),
                   hn::Add(hn::BitCast(d, odd), half), hn::Set(d, bfloat_mask));
}

}  // namespace farfold::detail::cpu::HWY_NAMESPACE

#pragma once

// The powers of two that keep half-precision modes in range.

#include "cuda/fragments.cuh"

namespace farfold::detail::gpu {

/// Below every exponent that data can have.
inline constexpr int no_exponent = -2048;

/// The leading bits of a number without its sign, which grow with its magnitude.
FARFOLD_INLINE unsigned magnitude_bits(float value) { return 2 * __float_as_uint(value); }
FARFOLD_INLINE unsigned magnitude_bits(double value) {
  return 2 * static_cast<unsigned>(__double2hiint(value));
}

/// The least e with |value| < 2^e, as far as normal numbers go, from the value's `magnitude_bits`.
template <class Real>
FARFOLD_INLINE int exponent_of_bits(unsigned bits) {
  return sizeof(Real) == 4 ? static_cast<int>(bits >> 24) - 126
                           : static_cast<int>(bits >> 21) - 1022;
}

/// Limits `exponent` so that 2^exponent and its inverse are both normal numbers.
template <class Real>
FARFOLD_INLINE int clamp_exponent(int exponent) {
  constexpr int limit = sizeof(Real) == 4 ? 126 : 1022;
  return max(-limit, min(exponent, limit));
}

template <class Real>
FARFOLD_INLINE Real power_of_two(int exponent) {
  if constexpr (sizeof(Real) == 4) {
    return __int_as_float((exponent + 127) << 23);
  } else {
    return __hiloint2double((exponent + 1023) << 20, 0);
  }
}

/// The largest `value` among each `Width` consecutive lanes.
template <int Width>
FARFOLD_INLINE int largest_among(int value) {
#if __CUDA_ARCH__ >= 800
  constexpr bool in_one_step = Width == warp_size;
  if constexpr (in_one_step) value = __reduce_max_sync(whole_warp, value);
#else
  constexpr bool in_one_step = false;
#endif
  for (int step = in_one_step ? Width : 1; step < Width; step *= 2) {
    value = max(value, __shfl_xor_sync(whole_warp, value, step));
  }
  return value;
}

}  // namespace farfold::detail::gpu

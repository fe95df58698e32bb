#pragma once

// The sine, the cosine and the logarithm of numbers, with no branch and no call.

#include "farfold/p2p/number.hpp"

namespace farfold::detail {

/// The bits of a `Number`, lane by lane.
template <class Real, int bytes>
struct NumberBits {
  using Word = std::conditional_t<sizeof(Real) == 4, std::uint32_t, std::uint64_t>;
  static constexpr int mantissa = std::numeric_limits<Real>::digits - 1;
  static constexpr int bias = std::numeric_limits<Real>::max_exponent - 1;
  /// 2^mantissa, whose last place is 1, and its bits.
  static constexpr double big = static_cast<double>(Word{1} << mantissa);
  static constexpr Word big_bits = Word{bias + mantissa} << mantissa;

  FARFOLD_HOST_DEVICE explicit NumberBits(const Number<Real, bytes>& x) {
    std::memcpy(&words, &x.raw, bytes);
  }

  [[nodiscard]] FARFOLD_HOST_DEVICE Number<Real, bytes> number() const {
    Number<Real, bytes> x;
    std::memcpy(&x.raw, &words, bytes);
    return x;
  }

  alignas(bytes) typename VectorOf<Word, bytes>::Type words;
};

/// The sine or cosine for |r| <= pi / 2: Taylor's series, shortened by Chebyshev economisation.
template <bool is_sine, class N>
FARFOLD_HOST_DEVICE N reduced_wave(const N& r) {
  constexpr bool is_float = sizeof(typename N::Real) == 4;
  if constexpr (is_sine && is_float) {
    return r * polynomial(r * r, 1, -0.16666658, 8.3330504e-3, -1.9809031e-4, 2.6051307e-6);
  } else if constexpr (is_sine) {
    return r * polynomial(r * r, 0.9999999999999999, -0.16666666666666072, 8.333333333282735e-3,
                          -1.984126982485504e-4, 2.7557316608050606e-6, -2.5051881872284604e-8,
                          1.6048165723235446e-10, -7.374352812309864e-13);
  } else if constexpr (is_float) {
    return polynomial(r * r, 1, -0.5, 0.041666636, -1.388836e-3, 2.4760116e-5, -2.605072e-7);
  } else {
    return polynomial(r * r, 1, -0.4999999999999997, 0.04166666666666388, -1.3888888888772912e-3,
                      2.480158727740028e-5, -2.7557316389549415e-7, 2.087656175916741e-9,
                      -1.1462899636758541e-11, 4.6089515149378216e-14);
  }
}

/// The sine or cosine of x = n pi + r, as (-1)^n that of r. Compilers share the reduction between
/// the two. The error is absolute, and for a large x is like that of rounding x.
template <bool is_sine, class Real, int bytes>
FARFOLD_HOST_DEVICE Number<Real, bytes> wave(const Number<Real, bytes>& x) {
  using N = Number<Real, bytes>;
  using Bits = NumberBits<Real, bytes>;
  constexpr bool is_float = sizeof(Real) == 4;
  // Pi in three parts, so that n times the first two is exact.
  constexpr double high = is_float ? 0x1.92p1 : 0x1.921fb5p1;
  constexpr double middle = is_float ? 0x1.fb4p-11 : 0x1.110b46p-25;
  constexpr double low = is_float ? 0x1.4442d18p-23 : 0x1.1a62633145c07p-53;

  Bits rounded(x * (1 / (high + middle + low)) + 1.5 * Bits::big);
  // Through the bits: under -ffast-math, the subtraction would undo the rounding.
  rounded.words |= Bits::big_bits;
  const N n = settled(rounded.number() - 1.5 * Bits::big);
  // An x whose last place exceeds pi has no phase, but must still give a bounded result.
  const N r = min(max(settled(settled(x - n * high) - n * middle) - n * low, -2), 2);
  N value;
#ifdef __CUDA_ARCH__
  if constexpr (is_float && bytes == 4) {
    value.raw = is_sine ? __sinf(r.raw) : __cosf(r.raw);
  } else
#endif
  {
    value = reduced_wave<is_sine>(r);
  }
  Bits result(value);
  result.words ^= rounded.words << (8 * sizeof(Real) - 1);
  return result.number();
}

/// One value on the host, for which the standard library is exact over the whole range.
template <class Real, int bytes>
inline constexpr bool is_host_scalar =
#ifdef __CUDA_ARCH__
    false;
#else
    bytes == sizeof(Real);
#endif

template <class Real, int bytes>
FARFOLD_HOST_DEVICE Number<Real, bytes> sin(const Number<Real, bytes>& x) {
  if constexpr (is_host_scalar<Real, bytes>) {
    return Number<Real>::of(std::sin(x.raw));
  } else {
    return wave<true>(x);
  }
}

template <class Real, int bytes>
FARFOLD_HOST_DEVICE Number<Real, bytes> cos(const Number<Real, bytes>& x) {
  if constexpr (is_host_scalar<Real, bytes>) {
    return Number<Real>::of(std::cos(x.raw));
  } else {
    return wave<false>(x);
  }
}

/// The sum of 2 square^((k - first) / 2) / k for k = first, first + 2, ..., last.
template <int first, int last, class N>
FARFOLD_HOST_DEVICE N logarithm_series(const N& square) {
  if constexpr (first == last) {
    return 2.0 / first;
  } else {
    return 2.0 / first + square * logarithm_series<first + 2, last>(square);
  }
}

/// log(2^n m) as n log(2) + 2 artanh((m - 1) / (m + 1)), with m within a factor sqrt(2) of 1.
/// Numbers below the normal range, and 0, count as about the least normal one.
template <class Real, int bytes>
FARFOLD_HOST_DEVICE Number<Real, bytes> vector_log(const Number<Real, bytes>& x) {
  using N = Number<Real, bytes>;
  using Bits = NumberBits<Real, bytes>;
  using Word = typename Bits::Word;
  constexpr Word one = Word{Bits::bias} << Bits::mantissa;
  constexpr Word root_half = one - (Word{75} << (Bits::mantissa - 7));
  constexpr double ln2 = 0x1.62e42fefa39efp-1;  // NOLINT(modernize-use-std-numbers)

  Bits fraction(x);
  fraction.words += one - root_half;
  Bits exponent(x);
  exponent.words = ((fraction.words >> Bits::mantissa) & (2 * Bits::bias + 1)) | Bits::big_bits;
  fraction.words = (fraction.words & ((Word{1} << Bits::mantissa) - 1)) + root_half;
  const N z = settled(fraction.number() - 1) / (fraction.number() + 1);
  Bits not_a_number(x);
  not_a_number.words |= ~Word{0};
  return settled(exponent.number() - (Bits::big + Bits::bias)) * ln2 +
         z * logarithm_series<1, sizeof(Real) == 4 ? 9 : 19>(z * z) +
         (0 * x + where_positive(-x, not_a_number.number()));
}

template <class Real, int bytes>
FARFOLD_HOST_DEVICE Number<Real, bytes> log(const Number<Real, bytes>& x) {
  if constexpr (bytes == sizeof(Real)) {
    return Number<Real>::of(std::log(x.raw));
  } else {
    return vector_log(x);
  }
}

}  // namespace farfold::detail

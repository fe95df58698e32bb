#pragma once

// What a functor computes with: one value on a GPU, and a vector of values on a CPU.

#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>

#include "farfold/p2p/vectors.hpp"

namespace farfold::detail {

template <class Value, int bytes = sizeof(Value)>
struct Number {
  using Real = Value;
  using Raw = typename VectorOf<Real, bytes>::Type;
  static constexpr int lanes = bytes / sizeof(Real);

  alignas(bytes) Raw raw;

  Number() = default;
  FARFOLD_HOST_DEVICE Number(double value) {
    Instructions<bytes>::broadcast(raw, static_cast<Real>(value));
  }
  /// Not trivial, so that numbers are passed in memory wherever a call is not inlined.
  FARFOLD_HOST_DEVICE Number(const Number& other) : raw(other.raw) {}  // NOLINT(*-equals-default)
  /// Not trivial either: GCC 12 copies a whole struct in halves, and reading it back then stalls.
  FARFOLD_HOST_DEVICE Number& operator=(const Number& other) {  // NOLINT(*-equals-default)
    raw = other.raw;
    return *this;
  }
  ~Number() = default;

  FARFOLD_HOST_DEVICE static Number of(const Raw& raw) {
    Number result;
    result.raw = raw;
    return result;
  }

  FARFOLD_HOST_DEVICE static Number load(const Real* values) {
    Number result;
    std::memcpy(&result.raw, values, bytes);
    return result;
  }

  FARFOLD_HOST_DEVICE void store(Real* values) const { std::memcpy(values, &raw, bytes); }

  FARFOLD_HOST_DEVICE Real operator[](int lane) const {
    if constexpr (lanes == 1) {
      return raw;
    } else {
      return raw[lane];
    }
  }

  /// Applies a function of one value to each lane.
  template <class Function>
  FARFOLD_HOST_DEVICE Number each(Function function) const {
    Real values[lanes];
    for (int lane = 0; lane < lanes; ++lane) values[lane] = function((*this)[lane]);
    return load(values);
  }

  [[nodiscard]] FARFOLD_HOST_DEVICE Real sum() const {
    if constexpr (lanes == 1) {
      return raw;
    } else {
      using Half = Number<Real, bytes / 2>;
      Real values[lanes];
      std::memcpy(values, &raw, bytes);
      return (Half::load(values) + Half::load(values + lanes / 2)).sum();
    }
  }

  FARFOLD_HOST_DEVICE Number operator-() const { return of(-raw); }
  FARFOLD_HOST_DEVICE Number& operator+=(const Number& b) { return *this = *this + b; }
  FARFOLD_HOST_DEVICE Number& operator-=(const Number& b) { return *this = *this - b; }
  FARFOLD_HOST_DEVICE Number& operator*=(const Number& b) { return *this = *this * b; }
  FARFOLD_HOST_DEVICE Number& operator/=(const Number& b) { return *this = *this / b; }

  FARFOLD_HOST_DEVICE friend Number operator+(const Number& a, const Number& b) {
    return of(a.raw + b.raw);
  }
  FARFOLD_HOST_DEVICE friend Number operator-(const Number& a, const Number& b) {
    return of(a.raw - b.raw);
  }
  FARFOLD_HOST_DEVICE friend Number operator*(const Number& a, const Number& b) {
    return of(a.raw * b.raw);
  }
  FARFOLD_HOST_DEVICE friend Number operator/(const Number& a, const Number& b) {
    return of(a.raw / b.raw);
  }

  /// `value` where `test` is positive, and else 0, even for a `value` that is not finite.
  FARFOLD_HOST_DEVICE friend Number where_positive(const Number& test, Number value) {
    Instructions<bytes>::keep_if_positive(value.raw, test.raw);
    return value;
  }

  /// `x` as it is rounded, which -ffast-math cannot reorder with what follows. It takes no
  /// instruction. Clang has no macro for that option, and code for a GPU is never reordered.
  FARFOLD_HOST_DEVICE friend Number settled(Number x) {
#if defined(__ASSOCIATIVE_MATH__) || defined(__clang__)
    Instructions<bytes>::settle(x.raw);
#endif
    return x;
  }

  FARFOLD_HOST_DEVICE friend Number max(Number a, const Number& b) {
    Instructions<bytes>::raise_to(a.raw, b.raw);
    return a;
  }
  FARFOLD_HOST_DEVICE friend Number min(Number a, const Number& b) {
    Instructions<bytes>::lower_to(a.raw, b.raw);
    return a;
  }
  FARFOLD_HOST_DEVICE friend Number abs(const Number& x) { return max(x, -x); }

  FARFOLD_HOST_DEVICE friend Number sqrt(Number x) {
    Instructions<bytes>::square_root(x.raw);
    return x;
  }

  FARFOLD_HOST_DEVICE friend Number expm1(const Number& x) {
    return x.each([](Real v) { return std::expm1(v); });
  }
  FARFOLD_HOST_DEVICE friend Number log1p(const Number& x) {
    return x.each([](Real v) { return std::log1p(v); });
  }
  FARFOLD_HOST_DEVICE friend Number tanh(const Number& x) {
    return x.each([](Real v) { return std::tanh(v); });
  }
  FARFOLD_HOST_DEVICE friend Number atan(const Number& x) {
    return x.each([](Real v) { return std::atan(v); });
  }
  FARFOLD_HOST_DEVICE friend Number erf(const Number& x) {
    return x.each([](Real v) { return std::erf(v); });
  }
  FARFOLD_HOST_DEVICE friend Number erfc(const Number& x) {
    return x.each([](Real v) { return std::erfc(v); });
  }
  FARFOLD_HOST_DEVICE friend Number pow(const Number& x, double power) {
    return x.each([power](Real v) { return std::pow(v, static_cast<Real>(power)); });
  }
};

/// Improves an `estimate` of 1 / sqrt(x) that has `bits` right bits, in one step of the series of
/// (1 - e)^(-1/2).
template <int bits, class N>
FARFOLD_HOST_DEVICE N refine_inverse_root(const N& x, const N& estimate) {
  constexpr int wanted = std::numeric_limits<typename N::Real>::digits;
  const N e = 1 - x * estimate * estimate;
  N series = 0.5;
  if constexpr (3 * bits < wanted) {
    series += e * (0.375 + e * 0.3125);
  } else if constexpr (2 * bits < wanted) {
    series += e * 0.375;
  }
  return estimate + estimate * e * series;
}

/// 1 / sqrt(x), for a normal x > 0.
template <class Real, int bytes>
FARFOLD_HOST_DEVICE Number<Real, bytes> rsqrt(const Number<Real, bytes>& x) {
  Number<Real, bytes> estimate = x;
#ifdef __CUDA_ARCH__
  if constexpr (sizeof(Real) == 4) {
    asm("rsqrt.approx.ftz.f32 %0, %0;" : "+f"(estimate.raw));
    return estimate;
  } else {
    asm("rsqrt.approx.ftz.f64 %0, %0;" : "+d"(estimate.raw));
    return refine_inverse_root<19>(x, estimate);
  }
#else
  constexpr int bits = Instructions<bytes>::template estimate_bits<Real>;
  if constexpr (bits == 0) {
    Instructions<bytes>::square_root(estimate.raw);
    return 1 / estimate;
  } else {
    Instructions<bytes>::estimate_inverse_root(estimate.raw);
    return refine_inverse_root<bits>(x, estimate);
  }
#endif
}

/// The root of a finite x, by way of `rsqrt`. It loses digits just above the least normal number.
template <class Real, int bytes>
FARFOLD_HOST_DEVICE Number<Real, bytes> quick_sqrt(const Number<Real, bytes>& x) {
  return x * rsqrt(x + (sizeof(Real) == 4 ? 0x1p-126 : 0x1p-1022));
}

/// The polynomial with these coefficients, lowest first. A CPU's vectors take them two at a time,
/// which halves the chain of steps that wait for each other.
template <class N, class... Rest>
FARFOLD_HOST_DEVICE N polynomial(const N& x, double first, double second, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return first + x * second;
  } else if constexpr (N::lanes == 1 || sizeof...(rest) % 2 == 1) {
    return first + x * polynomial(x, second, rest...);
  } else {
    return (first + x * second) + x * x * polynomial(x, rest...);
  }
}

/// e^r for |r| <= ln(2) / 2: Taylor's series, shortened by Chebyshev economisation.
template <class N>
FARFOLD_HOST_DEVICE N reduced_exp(const N& r) {
  if constexpr (sizeof(typename N::Real) == 4) {
    return 1 +
           r * polynomial(r, 1, 0.50000001, 0.16666415, 0.041666218, 8.3751595e-3, 1.3948624e-3);
  } else {
    return 1 + r * polynomial(r, 1, 0.5000000000000019, 0.16666666666666702, 0.04166666666648756,
                              8.333333333309456e-3, 1.388888895245707e-3, 1.984126990936877e-4,
                              2.4801485330455693e-5, 2.7557224818395814e-6, 2.763269569997638e-7,
                              2.511491606445951e-8);
  }
}

/// e^x as 2^n e^r, with |r| <= ln(2) / 2. Results below the normal range become 0.
template <class Real, int bytes>
FARFOLD_HOST_DEVICE Number<Real, bytes> vector_exp(const Number<Real, bytes>& argument) {
  using N = Number<Real, bytes>;
  using Bits = std::conditional_t<sizeof(Real) == 4, std::uint32_t, std::uint64_t>;
  constexpr int mantissa = std::numeric_limits<Real>::digits - 1;
  constexpr int bias = std::numeric_limits<Real>::max_exponent - 1;
  // ln(2) in two parts, so that n times the first is exact.
  constexpr double ln2_high = 0.693359375;
  constexpr double ln2_low = -2.1219444005469058e-4;
  constexpr double ln2 = ln2_high + ln2_low;
  // Adding this leaves the biased exponent of 2^n in the low bits.
  constexpr double rounder = 1.5 * static_cast<double>(Bits{1} << mantissa) + bias;

  const N x = min(max(argument, -bias * ln2), (bias + 1) * ln2);
  const N rounded = x * (1 / ln2) + rounder;
  typename VectorOf<Bits, bytes>::Type bits;
  std::memcpy(&bits, &rounded.raw, bytes);
  // From the bits: under -ffast-math, subtracting `rounder` again would undo the rounding.
  const auto whole = bits & (2 * bias + 1);
  const auto marked = whole | (Bits{bias + mantissa} << mantissa);
  bits = whole << mantissa;
  N n;
  N power;
  std::memcpy(&n.raw, &marked, bytes);
  std::memcpy(&power.raw, &bits, bytes);
  n = settled(n - (static_cast<double>(Bits{1} << mantissa) + bias));
  const N r = settled(x - n * ln2_high) - n * ln2_low;
  return power * reduced_exp(r);
}

template <class Real, int bytes>
FARFOLD_HOST_DEVICE Number<Real, bytes> exp(const Number<Real, bytes>& x) {
#ifdef __CUDA_ARCH__
  // The library's exponential in double branches, so a lane's targets would wait for each other.
  if constexpr (sizeof(Real) == 4 && bytes == 4) return __expf(x.raw);
  return vector_exp(x);
#else
  if constexpr (bytes == sizeof(Real)) {
    return Number<Real>::of(std::exp(x.raw));
  } else {
    return vector_exp(x);
  }
#endif
}

}  // namespace farfold::detail

#pragma once

// What the direct interaction's headers take from the standard library, which NVRTC lacks.

namespace std {

using int8_t = signed char;
using uint8_t = unsigned char;
using int32_t = int;
using int64_t = long long;
using uint32_t = unsigned;
using uint64_t = unsigned long long;

using ::atan, ::cos, ::erf, ::erfc, ::exp, ::expm1, ::fabs, ::log, ::log1p, ::memcpy, ::pow, ::rint,
    ::sin, ::sqrt, ::tanh;

template <bool condition, class Then, class Else>
struct conditional {
  using type = Then;
};
template <class Then, class Else>
struct conditional<false, Then, Else> {
  using type = Else;
};
template <bool condition, class Then, class Else>
using conditional_t = typename conditional<condition, Then, Else>::type;

/// A device has no vectors.
template <class>
inline constexpr bool is_floating_point_v = true;

template <class Real>
struct numeric_limits {
  static constexpr int digits = sizeof(Real) == 4 ? 24 : 53;
  static constexpr int max_exponent = sizeof(Real) == 4 ? 128 : 1024;
};

}  // namespace std

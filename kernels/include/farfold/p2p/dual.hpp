#pragma once

// Forward-mode automatic differentiation.

#include "farfold/p2p/elementary.hpp"

namespace farfold::detail {

/// A `Number` with its derivatives along `count` directions.
template <class N, int count>
struct Dual {
  N value;
  N slopes[count];

  Dual() = default;
  FARFOLD_HOST_DEVICE Dual(double constant) : Dual(constant, -1, 0) {}

  /// A variable, whose one slope that is not 0 lies along `direction`.
  FARFOLD_HOST_DEVICE Dual(const N& start, int direction, double slope) : value(start) {
    for (int i = 0; i < count; ++i) slopes[i] = i == direction ? slope : 0;
  }

  /// A function of this, given its result and its derivative there.
  FARFOLD_HOST_DEVICE Dual chain(const N& result, const N& derivative) const {
    Dual y;
    y.value = result;
    for (int i = 0; i < count; ++i) y.slopes[i] = derivative * slopes[i];
    return y;
  }

  FARFOLD_HOST_DEVICE Dual operator-() const { return chain(-value, -1); }

  FARFOLD_HOST_DEVICE friend Dual operator+(Dual a, const Dual& b) {
    a.value += b.value;
    for (int i = 0; i < count; ++i) a.slopes[i] += b.slopes[i];
    return a;
  }
  FARFOLD_HOST_DEVICE friend Dual operator*(Dual a, const Dual& b) {
    for (int i = 0; i < count; ++i) a.slopes[i] = a.slopes[i] * b.value + a.value * b.slopes[i];
    a.value *= b.value;
    return a;
  }
  FARFOLD_HOST_DEVICE friend Dual operator-(const Dual& a, const Dual& b) { return a + -b; }
  FARFOLD_HOST_DEVICE friend Dual operator/(const Dual& a, const Dual& b) { return a * (1 / b); }

  // A compiler may not drop products with 0, so constants get operators of their own.
  FARFOLD_HOST_DEVICE friend Dual operator+(const Dual& a, double b) {
    return a.chain(a.value + b, 1);
  }
  FARFOLD_HOST_DEVICE friend Dual operator*(const Dual& a, double b) {
    return a.chain(a.value * b, b);
  }
  FARFOLD_HOST_DEVICE friend Dual operator/(double a, const Dual& b) {
    const N inverse = 1 / b.value;
    return b.chain(a * inverse, -a * inverse * inverse);
  }
  FARFOLD_HOST_DEVICE friend Dual operator+(double a, const Dual& b) { return b + a; }
  FARFOLD_HOST_DEVICE friend Dual operator-(const Dual& a, double b) { return a + -b; }
  FARFOLD_HOST_DEVICE friend Dual operator-(double a, const Dual& b) { return -b + a; }
  FARFOLD_HOST_DEVICE friend Dual operator*(double a, const Dual& b) { return b * a; }
  FARFOLD_HOST_DEVICE friend Dual operator/(const Dual& a, double b) { return a * (1 / b); }

  template <class Other>
  FARFOLD_HOST_DEVICE Dual& operator+=(const Other& b) {
    return *this = *this + b;
  }
  template <class Other>
  FARFOLD_HOST_DEVICE Dual& operator-=(const Other& b) {
    return *this = *this - b;
  }
  template <class Other>
  FARFOLD_HOST_DEVICE Dual& operator*=(const Other& b) {
    return *this = *this * b;
  }
  template <class Other>
  FARFOLD_HOST_DEVICE Dual& operator/=(const Other& b) {
    return *this = *this / b;
  }

  FARFOLD_HOST_DEVICE friend Dual where_positive(const Dual& test, Dual x) {
    x.value = where_positive(test.value, x.value);
    for (int i = 0; i < count; ++i) x.slopes[i] = where_positive(test.value, x.slopes[i]);
    return x;
  }

  /// Where both are equal, the slopes are 0.
  FARFOLD_HOST_DEVICE friend Dual max(Dual a, const Dual& b) {
    const N lead = a.value - b.value;
    for (int i = 0; i < count; ++i) {
      a.slopes[i] = where_positive(lead, a.slopes[i]) + where_positive(-lead, b.slopes[i]);
    }
    a.value = max(a.value, b.value);
    return a;
  }
  FARFOLD_HOST_DEVICE friend Dual min(const Dual& a, const Dual& b) { return -max(-a, -b); }
  FARFOLD_HOST_DEVICE friend Dual abs(const Dual& x) { return max(x, -x); }

  FARFOLD_HOST_DEVICE friend Dual sqrt(const Dual& x) {
    const N root = sqrt(x.value);
    return x.chain(root, 0.5 / root);
  }
  FARFOLD_HOST_DEVICE friend Dual rsqrt(const Dual& x) {
    // The factor meets the slopes first, so that a constant slope of -2 cancels it.
    const N y = rsqrt(x.value);
    return (x * -0.5).chain(y, y * y * y);
  }
  FARFOLD_HOST_DEVICE friend Dual exp(const Dual& x) {
    const N y = exp(x.value);
    return x.chain(y, y);
  }
  FARFOLD_HOST_DEVICE friend Dual log(const Dual& x) { return x.chain(log(x.value), 1 / x.value); }
  FARFOLD_HOST_DEVICE friend Dual sin(const Dual& x) { return x.chain(sin(x.value), cos(x.value)); }
  FARFOLD_HOST_DEVICE friend Dual cos(const Dual& x) {
    return x.chain(cos(x.value), -sin(x.value));
  }
  FARFOLD_HOST_DEVICE friend Dual erf(const Dual& x) { return x.chain(erf(x.value), x.bell()); }
  FARFOLD_HOST_DEVICE friend Dual erfc(const Dual& x) { return x.chain(erfc(x.value), -x.bell()); }
  FARFOLD_HOST_DEVICE friend Dual pow(const Dual& x, double power) {
    return x.chain(pow(x.value, power), power * pow(x.value, power - 1));
  }

 private:
  /// The derivative of erf.
  FARFOLD_HOST_DEVICE N bell() const {
    constexpr double two_by_root_pi = 1.1283791670955126;  // NOLINT(modernize-use-std-numbers)
    return two_by_root_pi * exp(-value * value);
  }
};

}  // namespace farfold::detail

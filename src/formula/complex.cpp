// Complex arithmetic in real operations. Roots, logarithms and powers take their principal values.

#include <array>
#include <cmath>
#include <numbers>

#include "core/fail.hpp"
#include "formula/graph.hpp"

namespace farfold::detail {
namespace {

constexpr std::complex<double> i(0, 1);
constexpr auto complex = FormulaAccess::complex;

/// `if_negative` where `test` is negative, and `otherwise` at 0 too.
Formula choose(const Formula& test, const Formula& if_negative, const Formula& otherwise) {
  const Formula negative = where_positive(-test, 1);
  return where_positive(negative, if_negative) + where_positive(1 - negative, otherwise);
}

Formula root(const Formula& z) {
  const Formula larger = sqrt((abs(z) + choose(z.real(), -z.real(), z.real())) / 2);
  const Formula smaller = where_positive(larger, z.imag() / (2 * larger));
  return choose(z.real(), choose(z.imag(), -1, 1) * complex(smaller, larger),
                complex(larger, smaller));
}

/// Each half of the plane has the formula for half the angle that is smooth there.
Formula logarithm(const Formula& z) {
  const Formula size = abs(z);
  const Formula angle = 2 * atan(z.imag() / (size + choose(z.real(), -z.real(), z.real())));
  const Formula half_turn = choose(z.imag(), -std::numbers::pi, std::numbers::pi);
  return complex(log(size), choose(z.real(), half_turn - angle, angle));
}

/// A whole exponent multiplies, which has no cut and holds at 0.
Formula power(const Formula& z, const Formula& exponent) {
  Graph graph;
  const Id id = graph.admit(std::array{exponent.real()}, true)[0];
  const double n = graph[id].uniform && !exponent.is_complex() ? graph[id].value : NAN;
  if (!is_whole(n) || std::abs(n) > 1000) {
    const Formula value = exp(exponent * logarithm(z));
    return n > 0 ? where_positive(abs(z), value) : value;
  }
  if (n <= 0) return n == 0 ? complex(1, 0) : 1 / power(z, -n);
  if (n == 1) return z;
  const Formula half = power(z, std::floor(n / 2));
  return std::fmod(n, 2) == 0 ? half * half : half * half * z;
}

Formula hyperbolic_tangent(const Formula& z) {
  const Formula t = tanh(z.real());
  const Formula c = cos(z.imag());
  const Formula s = sin(z.imag());
  return complex(t * c, s) / complex(c, t * s);
}

}  // namespace

Formula apply_complex(Op op, const Formula& a, const Formula& b) {
  const Formula x = a.real();
  const Formula y = a.imag();
  const Formula u = b.real();
  const Formula v = b.imag();
  // clang-format off
  switch (op) {
    case Op::add: return complex(x + u, y + v);
    case Op::subtract: return complex(x - u, y - v);
    case Op::multiply: return complex(x * u - y * v, x * v + y * u);
    case Op::divide: return b.is_complex() ? a * conj(b) / (u * u + v * v) : complex(x / b, y / b);
    case Op::power: return power(a, b);
    case Op::negate: return complex(-x, -y);
    case Op::sqrt: return root(a);
    case Op::rsqrt: return 1 / root(a);
    case Op::abs: return sqrt(x * x + y * y);
    case Op::exp: return exp(x) * complex(cos(y), sin(y));
    case Op::expm1: return complex(expm1(x) * cos(y) - 2 * pow(sin(y / 2), 2), exp(x) * sin(y));
    case Op::log: return logarithm(a);
    case Op::log1p: return complex(log1p(x * (2 + x) + y * y) / 2, logarithm(1 + a).imag());
    case Op::sin: return (expm1(i * a) - expm1(-i * a)) * (-0.5 * i);
    case Op::cos: return (exp(i * a) + exp(-i * a)) / 2;
    case Op::tanh: return hyperbolic_tangent(a);
    default: break;
  }
  // clang-format on
  if (op == Op::where_positive && !a.is_complex()) {
    return complex(where_positive(a, u), where_positive(a, v));
  }
  const char* const name = op == Op::atan  ? "atan"
                           : op > Op::atan ? "the error function"
                                           : "a comparison";
  fail(ErrorCode::unsupported, name, " of a complex value cannot be traced");
}

}  // namespace farfold::detail

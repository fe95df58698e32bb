#include "formula/series.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

#include "formula/graph.hpp"

namespace farfold::detail {
namespace {

using Coefficient = Series::Coefficient;
using Term = Series::Term;

constexpr double infinity = std::numeric_limits<double>::infinity();
/// What is left of a sum below this fraction of its terms is rounding.
constexpr double cancelled = 1e-11;
/// Powers closer than this are equal.
constexpr double same_power = 1e-9;

Series unknown() { return {{}, -1e6}; }

Series collected(std::vector<Term> terms, double order, std::size_t capacity) {
  std::ranges::sort(terms, {}, &Term::power);
  Series result{{}, order, capacity};
  for (auto term = terms.begin(); term != terms.end() && term->power < order - same_power;) {
    Term total{term->power, 0};
    Coefficient size = 0;
    for (; term != terms.end() && term->power <= total.power + same_power; ++term) {
      total.coefficient += term->coefficient;
      size += std::abs(term->coefficient);
    }
    if (!std::isfinite(size) || result.terms.size() == capacity) {
      result.order = total.power;
      break;
    }
    if (std::abs(total.coefficient) > cancelled * size) result.terms.push_back(total);
  }
  return result;
}

/// The first Taylor coefficients of an operation about c. Each follows from those before it, by the
/// operation's differential equation.
std::vector<Coefficient> taylor(Op op, Coefficient c, double exponent, int count) {
  constexpr Coefficient bell = 2 * std::numbers::inv_sqrtpi_v<Coefficient>;
  std::vector<Coefficient> f;
  // clang-format off
  switch (op) {
    case Op::power: f = {std::pow(c, exponent)}; break;
    case Op::exp: f = {std::exp(c), std::exp(c)}; break;
    case Op::expm1: f = {std::expm1(c), std::exp(c)}; break;
    case Op::log: f = {std::log(c), 1 / c}; break;
    case Op::sin: f = {std::sin(c), std::cos(c)}; break;
    case Op::cos: f = {std::cos(c), -std::sin(c)}; break;
    case Op::tanh: f = {std::tanh(c), std::pow(std::cosh(c), -2)}; break;
    case Op::atan: f = {std::atan(c), 1 / (1 + c * c)}; break;
    case Op::erf: f = {std::erf(c), bell * std::exp(-c * c)}; break;
    default: f = {std::erfc(c), -bell * std::exp(-c * c)};
  }
  for (int k = static_cast<int>(f.size()); k < count; ++k) {
    Coefficient slope = 0;
    switch (op) {
      case Op::power: slope = (exponent - (k - 1)) * f[k - 1] / c; break;
      case Op::exp: case Op::expm1: slope = f[k - 1]; break;
      case Op::log: slope = -(k - 1) * f[k - 1] / c; break;
      case Op::sin: case Op::cos: slope = -f[k - 2] / (k - 1); break;
      case Op::tanh: for (int i = 0; i < k; ++i) slope -= f[i] * f[k - 1 - i]; break;
      case Op::atan: slope = -(2 * c * (k - 1) * f[k - 1] + (k - 2) * f[k - 2]) / (1 + c * c); break;
      default: slope = -2 * (c * f[k - 1] + (k - 2) * f[k - 2] / (k - 1));
    }
    f.push_back(slope / k);
  }
  // clang-format on
  return f;
}

/// f(x) by Taylor's formula, for an x that has a limit at which f is smooth.
Series smooth(Op op, const Series& x, double exponent = 0) {
  const std::optional<Coefficient> centre = x.limit();
  if (!centre) return unknown();
  const Series step = x + Series::monomial(-*centre);
  Series sum{.terms = {}, .capacity = x.capacity};
  Series factor = Series::monomial(1);
  for (const Coefficient f : taylor(op, *centre, exponent, static_cast<int>(x.capacity))) {
    if (op == Op::power && f == 0) return sum;
    sum = sum + Series::monomial(f) * factor;
    factor.order = std::min(factor.order, sum.order);
    factor = factor * step;
  }
  return sum + Series{{}, factor.lead()};
}

/// A power or the logarithm, by way of x = c t^p (1 + ...).
Series of_leading_term(Op op, const Series& x, double exponent, double log_t) {
  if (x.terms.empty()) return exponent > 0 ? Series{{}, x.order * exponent} : unknown();
  const auto [p, c] = x.terms[0];
  Series unit = x * Series::monomial(1 / c, -p);
  if (unit.terms.empty()) return unknown();
  unit.terms[0] = {0, 1};
  const Series rest = smooth(op, unit, exponent);
  if (op == Op::log) return rest + Series::monomial(std::log(c) + (p == 0 ? 0 : p * log_t));
  return rest * Series::monomial(std::pow(c, exponent), p * exponent);
}

/// A function of an x that diverges.
Series at_infinity(Op op, const Series& x) {
  Series end = Series::monomial(apply(op, x.terms[0].coefficient > 0 ? infinity : -infinity, 0.0));
  if (op == Op::sin || op == Op::cos) return {{}, 0};
  if (op == Op::atan) return end + -smooth(op, of_leading_term(Op::power, x, -1, 0));
  // The others reach their ends faster than any power.
  return end;
}

Series choose(const Series& test, const Series& if_positive, const Series& otherwise) {
  if (!test.terms.empty()) return test.terms[0].coefficient > 0 ? if_positive : otherwise;
  if (test.order == infinity) return otherwise;
  return otherwise + Series{{}, (if_positive + -otherwise).lead()};
}

}  // namespace

Series Series::monomial(Coefficient coefficient, double power) {
  if (!std::isfinite(coefficient)) return unknown();
  return coefficient == 0 ? Series{} : Series{{{power, coefficient}}};
}

bool Series::diverges() const { return !terms.empty() && lead() < -same_power; }

std::optional<Coefficient> Series::limit() const {
  if (order < same_power || diverges()) return std::nullopt;
  return lead() < same_power ? terms[0].coefficient : 0;
}

Series operator+(Series a, const Series& b) {
  a.terms.insert(a.terms.end(), b.terms.begin(), b.terms.end());
  return collected(std::move(a.terms), std::min(a.order, b.order),
                   std::max(a.capacity, b.capacity));
}

Series operator-(const Series& a) { return Series::monomial(-1) * a; }

Series operator*(const Series& a, const Series& b) {
  if (a.lead() == infinity || b.lead() == infinity) return {};
  const double order = std::min(a.order + b.lead(), b.order + a.lead());
  std::vector<Term> terms;
  for (const Term& x : a.terms) {
    for (const Term& y : b.terms) {
      if (x.power + y.power >= order) break;
      terms.push_back({x.power + y.power, x.coefficient * y.coefficient});
    }
  }
  return collected(std::move(terms), order, std::max(a.capacity, b.capacity));
}

Series apply(Op op, const Series& a, const Series& b, double log_t) {
  // clang-format off
  switch (op) {
    case Op::add: return a + b;
    case Op::multiply: return a * b;
    case Op::min: return choose(a + -b, b, a);
    case Op::max: return choose(a + -b, a, b);
    case Op::abs: return choose(a, a, -a);
    case Op::where_positive: return choose(a, b, {});
    case Op::with_slope: return a;
    case Op::power: return of_leading_term(op, a, static_cast<double>(b.limit().value_or(NAN)), log_t);
    case Op::log: return of_leading_term(op, a, 0, log_t);
    case Op::log1p: return of_leading_term(Op::log, a + Series::monomial(1), 0, log_t);
    default: return a.diverges() ? at_infinity(op, a) : smooth(op, a);
  }
  // clang-format on
}

}  // namespace farfold::detail

#pragma once

// Arithmetic on series in powers of a small positive t.

#include <cstddef>
#include <limits>
#include <optional>
#include <vector>

#include "farfold/formula.hpp"

namespace farfold::detail {

/// The terms, by ascending power of t, plus O(t^order).
struct Series {
  /// Its range holds the high powers of a kernel's length.
  using Coefficient = long double;

  struct Term {
    double power;
    Coefficient coefficient;
  };

  std::vector<Term> terms;
  double order = std::numeric_limits<double>::infinity();
  /// The terms that a result may have: the most of its operands.
  std::size_t capacity = 9;

  static Series monomial(Coefficient coefficient, double power = 0);

  [[nodiscard]] double lead() const { return terms.empty() ? order : terms[0].power; }
  [[nodiscard]] bool diverges() const;
  [[nodiscard]] std::optional<Coefficient> limit() const;
};

Series operator+(Series a, const Series& b);
Series operator-(const Series& a);
Series operator*(const Series& a, const Series& b);

/// An operation of a `Graph`, in which `log_t` stands for log t. What is not known, as for a
/// `log_t` of NaN, has no terms and a negative order.
Series apply(Op op, const Series& a, const Series& b, double log_t);

}  // namespace farfold::detail

#pragma once

// How accurately a plan multiplies: its first guess, how an error is judged, and what follows a
// miss (docs/m2l.md, "Accuracy").

#include <cstdint>
#include <functional>
#include <optional>

#include "farfold/m2l.hpp"

namespace farfold::detail {

enum class Sense { forward, transposed };

struct Goal {
  double tolerance;
  bool in_float;
};

struct Refinement {
  /// The compressed operators aim at the tolerance over 2 to this power.
  int guard_bits = 0;
  bool full_precision = false;
  /// Replaces the plan's method.
  std::optional<Method> dense;
};

Refinement first_guess(std::int64_t pairs, Sense sense, bool reduced_precision);

/// L2 norms over the targets of one product. Those of disjoint targets add up in squares.
struct ProductNorms {
  double result = 0;
  double error = 0, terms = 0;  ///< estimated
  /// Of the smallest normal number in each value.
  double underflow = 0;
  /// Of the operators, and of the inputs that they act on. Only whether they are 0 matters.
  double operators = 0, inputs = 0;
  /// Not 0 if the result has NaN or Inf, and if an input then has too.
  double bad_result = 0, bad_input = 0;
};

struct Verdict {
  /// `unknown` is for inputs that are all zero, or not finite.
  enum Kind { unknown, met, missed, overflowed } kind = unknown;
  double excess = 0;          ///< the error over its bound
  double relative_error = 0;  ///< over the result

  [[nodiscard]] bool fails() const { return kind > met; }
  /// Takes in the verdict on another right-hand side.
  void include(const Verdict& other);
};

/// Calls `measure` with more and more samples, unless the error is clearly within its bound.
Verdict judge(Goal goal, const std::function<ProductNorms(int samples)>& measure);

/// After a `verdict` that fails, calls `retry` with ever finer settings until one does not.
/// @throws Error `unreachable_tolerance` or `not_finite` if there is none, or if a dense one does
/// not fit.
void refine(Goal goal, Refinement refinement, Verdict verdict,
            const std::function<Verdict(const Refinement&)>& retry);

}  // namespace farfold::detail

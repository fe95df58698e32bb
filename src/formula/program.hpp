#pragma once

#include <cstdint>
#include <vector>

#include "formula/derive.hpp"

namespace farfold::detail {

/// A pair as steps on numbered slots: x, y, z, r^2, the inputs, and then registers. Constant number
/// i has the slot ~i.
struct Program {
  enum class Kind : std::uint8_t {
    apply,              ///< result = op(a, b)
    quick_sqrt,         ///< result = quick_sqrt(a)
    multiply_add,       ///< result = c + a b
    multiply_subtract,  ///< result = c - a b
    add_output,         ///< output `result` += a b
    subtract_output,    ///< output `result` -= a b
  };

  /// An operand that the step lacks repeats `a`.
  struct Step {
    Kind kind;
    Op op;
    int result, a, b, c;
  };

  static constexpr int first_input = 4;
  static constexpr int max_steps = 50'000;

  int inputs = 0, outputs = 0, registers = 0;
  /// Whether it reads x, y or z.
  bool directed = false;
  std::vector<double> constants = {1};
  /// The largest binary exponent, of either sign, among the constants made of parameters.
  int parameter_range = 0;
  std::vector<Step> steps;
  /// If there is a `core_test`, it runs first and leaves 1 or 0 in slot `in_core`. At 1 the
  /// `core_steps` run in place of the `steps`.
  std::vector<Step> core_test, core_steps;
  int in_core = 0;

  /// About how many multiply-adds the steps are worth.
  [[nodiscard]] int cost() const;

  [[nodiscard]] int first_register() const { return first_input + inputs; }
};

/// With `exact_roots`, roots hold for 0 and for infinity too, and take longer.
/// @throws Error `unsupported` beyond `Program::max_steps`.
Program make_program(const PairFormula& pair, bool exact_roots = false);

/// Makes `core` run in place of the steps where the one output of `test`, a `where_positive`, is 1.
void add_core(Program& program, const PairFormula& test, const PairFormula& core, bool exact_roots);

}  // namespace farfold::detail

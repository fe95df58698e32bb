#pragma once

// Inputs for M2L, oracles for its results, and measures of error.

#include <cstdint>
#include <functional>
#include <vector>

#include "farfold/farfold.hpp"
#include "support/cells.hpp"
#include "support/norms.hpp"

namespace farfold::test {

/// Expansions, [cell][node]. Tests hold them in double whatever the plan's precision.
using Values = std::vector<double>;

enum class Signs { mixed, positive };

/// The multipoles of a few seeded random charges a cell. Floats hold them exactly.
Values random_multipoles(int order, std::size_t cells, Signs signs = Signs::mixed,
                         std::uint64_t seed = 1);

/// Those of a molecule a cell, which has neither a charge nor a dipole moment.
Values neutral_multipoles(int order, std::size_t cells);

struct Problem {
  /// One set of cells, with the standard lists.
  Problem(Operators kernel_operators, const Cells& cells);
  /// Two sets of cells, with the standard lists.
  Problem(Operators kernel_operators, Cells source_cells, Cells target_cells);

  [[nodiscard]] std::size_t local_count() const { return targets.size() * operators.local_size(); }

  Operators operators;
  Cells sources, targets;
  Interactions lists;
  Values multipoles;
};

/// `Method::reference` on the CPU, in double.
Values reference_locals(const Problem& problem);

/// What one source adds at one node of a target, straight from the kernel.
double direct_term(const Problem& problem, std::int64_t target, int node, std::int64_t source);

/// Single locals, for problems that are too large for the reference.
class Sample {
 public:
  /// Sums over the standard lists of `count` random nodes of random targets.
  Sample(const Problem& problem, int count);

  /// The relative L2 error over the sample.
  [[nodiscard]] double error(const Values& locals) const;

 private:
  std::vector<std::size_t> places_;
  Values exact_;
};

/// `relative_error` over those of the problem's targets for which `counts(target)` holds.
double relative_error(const Problem& problem, const Values& actual, const Values& expected,
                      const std::function<bool(std::int64_t)>& counts);

/// The largest of the levels' relative errors, so that no level hides behind another.
double worst_level_error(const Problem& problem, const Values& actual, const Values& expected);

Values scaled(Values values, double factor);

}  // namespace farfold::test

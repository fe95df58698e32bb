#pragma once

// Judges results by the promise of the tolerance (docs/accuracy.md), from exact sums on the CPU.

#include "fmm/exact_sums.hpp"

namespace farfold::test {

struct Judgement {
  /// The worst field's and right-hand side's error over what the promise allows.
  double excess = 0;
  /// The same over the tolerance alone.
  double of_tolerance = 0;
  /// The virials' own `excess`.
  double virial = 0;
};

/// Of `options` it reads the tolerance and the box. With more than `most_targets`, it takes those
/// with the largest values, and estimates the rest from a sample. Then there is no `exclude_self`.
/// `virials` may be empty.
Judgement judge(const Kernel& kernel, const FmmOptions& options, bool in_float,
                const Problem& problem, const PairRules& rules, const Values& charges,
                const Values& dipoles, const Fields& fields, const Values& virials,
                std::size_t most_targets = 10'000);

}  // namespace farfold::test

#pragma once

// Judges results by the promise of the tolerance (docs/accuracy.md), from `direct_sum` on the CPU.

#include "fmm/harness.hpp"

namespace farfold::test {

struct Judgement {
  /// The worst field's and right-hand side's error over what the promise allows.
  double excess = 0;
  /// The same over the tolerance alone.
  double of_tolerance = 0;
};

/// Of `options` it reads the tolerance and the box. With more than `most_targets`, it takes those
/// with the largest values, and estimates the rest from a sample. Then there is no `exclude_self`.
Judgement judge(const Kernel& kernel, const FmmOptions& options, bool in_float,
                const Problem& problem, const Values& charges, const Values& dipoles,
                const Fields& fields, std::size_t most_targets = 10'000);

}  // namespace farfold::test

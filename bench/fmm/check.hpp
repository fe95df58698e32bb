#pragma once

#include "farfold/fmm.hpp"
#include "fmm/problem.hpp"
#include "fmm/report.hpp"

namespace farfold::bench {

/// @throws Error if `DirectSums` cannot check that kernel in a periodic box.
void require_ewald_sums(const FmmCommand& command);

/// Direct sums over a problem's own arrays, which share nothing with an `Fmm`'s tree.
template <class Coordinate>
struct DirectSums {
  const FmmProblem<Coordinate>& problem;
  Device device;
  Kernel kernel;
  Machine& machine;
  FieldShape shape;
  /// With any, the sums are Ewald's.
  Period period;
  double tolerance;

  /// The errors of what `targets` received, at up to `samples` of them.
  template <class Real>
  [[nodiscard]] Errors check(const Positions<Coordinate>& targets, const Fields<Real>& fields,
                             std::int64_t samples) const;

  /// Times as many of the problem's targets as take about a second, and scales that up.
  [[nodiscard]] DirectResult time(int threads) const;
};

}  // namespace farfold::bench

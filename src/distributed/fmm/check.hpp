#pragma once

// The error of a product over all ranks (docs/distributed-fmm.md).

#include "distributed/fmm/bundle.hpp"
#include "distributed/fmm/space.hpp"
#include "farfold/detail/ranks.hpp"
#include "farfold/fmm.hpp"
#include "fmm/sums/summation.hpp"

namespace farfold::detail {

/// One of the two sums at a rank's targets, as its local solver has left it.
struct LocalSum {
  PointArray points;  ///< of the senders
  Bundle inputs, fields;
  /// What that solver measured, relative to this sum.
  ErrorEstimate measured = {};
};

struct RankCheck {
  /// All ranks get the same. An excess is a bound of that error over its share of what is allowed.
  struct Verdict {
    ErrorEstimate errors;
    double of_solvers, of_proxies;
    bool overflows;  ///< the inputs are finite, but a field is not

    [[nodiscard]] bool holds() const { return !overflows && of_solvers <= 1 && of_proxies <= 1; }
  };

  Ranks& ranks;
  const Device& device;
  const SharedSpace& space;
  const Summation& summation;
  const Sites& receivers;
  LocalSum own, remote;
  BundleForm fields;
  bool transposed, has_dipoles, has_proxies;
  double tolerance, local_tolerance;
  Stream stream;

  /// Collective.
  [[nodiscard]] Verdict run() const;
};

}  // namespace farfold::detail

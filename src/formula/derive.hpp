#pragma once

#include <array>

#include "farfold/p2p/job.hpp"
#include "formula/graph.hpp"

namespace farfold::detail {

using Matrix3 = std::array<std::array<double, 3>, 3>;

/// What a pair adds to each output: linear in the inputs, which are variables of the graph.
struct PairFormula {
  Graph graph;
  int inputs = 0;
  Ids outputs;
};

/// The pair of a job of `shape`, for the kernel K(matrix * r) whose plain pair is `kernel`. With
/// `narrow`, directions are taken as unit vectors, so that a float holds every intermediate value
/// where it holds the result.
PairFormula derive(const PairFormula& kernel, Matrix3 matrix, const DirectShape& shape,
                   bool narrow);

/// The same for a `kernel` whose coordinates are in units of `radius`. It holds for |r| < radius,
/// also where the square underflows.
PairFormula derive_within(double radius, const PairFormula& kernel, Matrix3 matrix,
                          const DirectShape& shape);

/// With no input, and the matrix of `pair` as its outputs: [output][input].
PairFormula entries_of(PairFormula pair);

/// With no input, and one output: 1 where |matrix * r| < radius, and else 0.
PairFormula is_within(double radius, const Matrix3& matrix);

}  // namespace farfold::detail

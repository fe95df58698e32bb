#pragma once

#include <iosfwd>

#include "fmm/arrays.hpp"
#include "options.hpp"
#include "progress.hpp"

namespace farfold::bench {

template <class Coordinate>
using Positions = Mirrored<std::array<Coordinate, 3>>;

/// The input of an FMM, in the type that its positions have.
template <class Coordinate>
struct FmmProblem {
  Positions<Coordinate> sources;
  Mirrored<Coordinate> charges;  ///< [rhs][source][real]
  /// The sources, unless there is a file of targets.
  Positions<Coordinate> targets;
};

/// Reads or generates the points. Files need `Coordinate` to be double.
template <class Coordinate>
FmmProblem<Coordinate> load_problem(const FmmCommand& command, Machine& machine, Progress& progress,
                                    std::ostream& err);

/// @throws Error if a charge is too large for a float.
Shared<const float> narrow_charges(std::span<const double> charges);

/// Some of the targets: one at random from each of a number of equal stretches.
template <class Coordinate>
struct Sample {
  /// All of `targets`, if they are no more than `count`.
  Sample(Machine& machine, const Positions<Coordinate>& targets, std::int64_t count);

  std::vector<std::int64_t> indices;
  Positions<Coordinate> positions;
};

}  // namespace farfold::bench

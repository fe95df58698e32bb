#pragma once

// A few nodes of a cell from whose values all of its fields follow: an interpolative decomposition.

#include <span>
#include <vector>

#include "operators/assembly.hpp"
#include "operators/mirror_classes.hpp"
#include "operators/offsets.hpp"

namespace farfold::detail {

struct Skeleton {
  /// One class of coordinates.
  struct Block {
    int first = 0;  ///< coordinate
    /// [vector][coordinate - first]. As in Newton's interpolation, each is 1 at its pivot and 0 at
    /// the pivots before.
    Matrix vectors;
    std::vector<int> pivots;  ///< [vector]: a coordinate
  };

  MirrorClasses classes;
  /// `unit_of` the kernel's largest value. If it is 0, the rest is empty.
  double unit = 0;
  std::vector<Block> blocks{};
  /// Those of `Space` whose orbits hold the pivots.
  std::vector<int> positions{};
  /// The relative error of the fields that it was fitted to, and that of all fields.
  double resolution = 0, residual = 0;
};

/// A skeleton grows until it has its resolution and its spare vectors, or only rounding is left.
struct SkeletonAim {
  double resolution = 1;
  /// Vectors beyond those that reach `coarse_resolution`.
  int spare_vectors = 0;
  double coarse_resolution = 1;
};

/// The skeleton of the assembler's targets, for sources at `offsets`.
Skeleton find_skeleton(const Assembler& assembler, std::span<const OffsetClass> offsets,
                       SkeletonAim aim);

/// The skeleton of the sources of a scalar or reciprocal kernel, from that of its targets.
Skeleton source_skeleton(const Assembler& assembler, const Skeleton& targets);

}  // namespace farfold::detail

#pragma once

// Every rank makes the same whole problem, and takes its share of it.

#include <array>
#include <cstdint>
#include <vector>

#include "farfold/mpi.hpp"
#include "m2l/problem.hpp"
#include "mpi/world.hpp"

namespace farfold::test {

/// All levels from 0 on.
Cells full_tree(int depth);
/// The cells that a sphere's surface meets.
Cells surface_tree(int depth);
/// Two deep clumps, one of them at the root's corner, and a few stray points.
Cells clustered_tree();

enum class Split {
  slabs,      ///< along x, so that ranks have interiors, and cut through siblings
  scattered,  ///< cell by cell at random
  gaps,       ///< slabs for the odd ranks, and nothing for the others
};

/// One rank's cells of a whole.
struct Share {
  Share(const Cells& all, Split split);

  /// This rank's part of expansions that are [rhs][cell][`size`].
  [[nodiscard]] Values take(const Values& whole, int size) const;
  /// The inverse, on every rank.
  [[nodiscard]] Values unite(const Values& part, int size, int nrhs = 1) const;

  std::size_t whole_count;
  Cells cells;
  std::vector<std::size_t> indices;
};

struct Trial {
  Split split = Split::slabs;
  DistributedM2LOptions options = {};
  bool transposed = false;
};

/// The worst level's difference between `DistributedM2L` and `M2L`, on `device`.
template <class Real>
double difference_from_one_rank(const Problem& problem, const Device& device, const Trial& trial);

}  // namespace farfold::test

#pragma once

// The options and reports of the plans in farfold/mpi.hpp. This header needs no MPI.

#include <cstdint>

#include "farfold/m2l.hpp"
#include "farfold/options.hpp"

namespace farfold {

struct DistributedM2LOptions {
  FARFOLD_MEMBERS(FARFOLD_DISTRIBUTED_M2L_OPTIONS)  // see farfold/options.h
};

/// What one rank exchanges for each right-hand side of an `apply`. In a `DistributedFmm` it's of
/// the last product, and the cells are points: the ghosts and proxies, and the targets it computes.
struct Traffic {
  std::int64_t neighbours;      ///< the ranks that it receives from
  std::int64_t ghost_cells;     ///< the cells that it receives
  std::int64_t boundary_cells;  ///< those of its own that wait for them
  std::int64_t bytes_sent;
  std::int64_t bytes_received;
  bool staged;  ///< whether they pass through pinned host memory
};

}  // namespace farfold

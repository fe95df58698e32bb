#pragma once

// A kernel summed over all pairs in double, with no tree.

#include <cstdint>
#include <optional>

#include "core/side_stream.hpp"
#include "fmm/near/near_field.hpp"
#include "lattice/lattice.hpp"
#include "stages.hpp"
#include "tree/workspace.hpp"

namespace farfold::detail {

/// How far apart sources and targets lie at most, across the faces of each of the lattice's axes.
struct Reach {
  Point spread;    ///< a target from any source
  Point overhang;  ///< a target from the box around the sources
};

/// All arrays are on the device that sums.
struct DirectProblem {
  PointArray sources;
  SourceValues inputs;  ///< of one right-hand side
  const Point* targets;
  std::int64_t target_count;
  DirectShape shape;
  int values;  ///< that a target receives
  bool exclude_self = false;
  const std::int32_t* own_sources = nullptr;  ///< as in `DirectJob`
  /// What the work in a periodic box depends on, if it's known.
  std::optional<Reach> reach = std::nullopt;
  /// The targets are among the sources, which are many. Unless the cell is long, most then have
  /// another within a quarter of a period.
  bool is_dense = false;
  /// Takes a quicker sum, in float. See `Summation::has_rough`.
  bool rough = false;
  /// If given, work on that stream is still writing the targets.
  const SideStream* drawing = nullptr;
  /// As `DirectJob::target_cores`, and a bound on them: at most an eighth of a period. A rough sum
  /// has none.
  const double* cores = nullptr;
  double most_core = 0;

  void await_targets(Stream stream) const {
    if (drawing != nullptr) drawing->join(stream);
  }
};

/// In pairs of 1 / r: about a tenth of a second on a GPU.
inline constexpr double long_work = 5e10;

/// How a target's terms are combined.
enum class Combination {
  sum,
  /// An estimate, from sums with random signs. Its square has the right mean.
  root_sum_square,
};

/// About the most of a workspace that `combine_all_pairs` takes for up to so many targets.
std::size_t all_pairs_bytes(const Device& device, PointArray sources, int inputs,
                            std::int64_t targets, int values);

/// Overwrites `fields`, which are as in `DirectJob`. Each source acts through its nearest
/// image. In an oblique cell that is only an estimate, for sources along a curve: a slice of them
/// takes the image that is nearest for its centre. Waits only where that takes long.
void combine_all_pairs(Workspace& workspace, const NearField& near, const DirectProblem& problem,
                       const Lattice& lattice, Combination combination, double* fields);

}  // namespace farfold::detail

#pragma once

#include <array>
#include <memory>

#include "distributed/fmm/ghosts.hpp"
#include "distributed/fmm/local_solvers.hpp"
#include "distributed/fmm/shares.hpp"

namespace farfold::detail {

/// How one set of points lies on the ranks, as far as this one knows. It never changes.
struct PointLayout {
  struct End {
    OwnPoints own;
    DevicePoints points;
  };

  /// As this rank's caller gave them, for `set_targets`.
  std::shared_ptr<const Sites> given_sources;
  bool sources_came_as_floats;
  SharedSpace space;
  bool are_floats = false;  ///< all points, on all ranks
  End sources = {};
  /// Null where the sources are their own.
  std::unique_ptr<End> targets = nullptr;

  [[nodiscard]] const End& from(Direction direction) const {
    return direction == Direction::forward || !targets ? sources : *targets;
  }
  [[nodiscard]] const End& to(Direction direction) const {
    return direction == Direction::transposed || !targets ? sources : *targets;
  }
};

/// What the other ranks add in one direction.
struct RemoteSum {
  Ghosts ghosts;
  DevicePoints points = {};
  std::unique_ptr<Solver> solver = nullptr;
};

/// The solvers of a layout, at one accuracy.
struct RankSums {
  double local_tolerance;
  ProxyDemands demands;
  /// In a plan for floats too. A proxy's charge adds up many, and may be beyond their range.
  bool has_double_ghosts = false;
  std::shared_ptr<Solver> own = nullptr;
  /// [direction]. The transposed one is made when it's first needed.
  std::array<std::unique_ptr<RemoteSum>, 2> remote = {};
};

}  // namespace farfold::detail

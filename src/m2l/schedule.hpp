#pragma once

#include <memory>
#include <vector>

#include "m2l/engine_cache.hpp"

namespace farfold::detail {

/// What `apply` does for one `Interactions`.
template <class Real>
struct Schedule {
  /// Between them they overwrite every target.
  std::vector<std::unique_ptr<Pass<Real>>> passes;
  std::vector<LevelReport> reports;
  std::size_t scratch_bytes = 0;  ///< the most that a pass needs
};

/// Chooses a method for each level, and binds `engines` to runs of levels. `interactions` are on
/// the engines' device, which is current.
/// @throws Error `unsupported` if `Method::folded` was asked for and cannot apply.
template <class Real>
Schedule<Real> make_schedule(const Interactions& interactions, EngineCache<Real>& engines,
                             Sense sense, Stream stream);

}  // namespace farfold::detail

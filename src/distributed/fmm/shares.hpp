#pragma once

// Each rank works on one stretch of the Morton curve, whatever points its caller gave.

#include <cstdint>
#include <memory>
#include <vector>

#include "core/buffer.hpp"
#include "distributed/fmm/own_tree.hpp"
#include "distributed/fmm/route.hpp"

namespace farfold::detail {

/// The sources or the targets that a rank works on, and the way there from the callers.
struct OwnPoints {
  Route route;
  Buffer<std::int32_t> slots_of_given;  ///< at the route's start
  Buffer<std::int32_t> slots_of_own;    ///< at its end
  Sites sites;                          ///< along the curve
  std::unique_ptr<const OwnTree> tree;

  [[nodiscard]] std::int64_t given_count() const { return std::ssize(slots_of_given); }
  [[nodiscard]] std::int64_t count() const { return std::ssize(sites); }
};

class CurveCuts {
 public:
  /// Collective. It sets the space's root, and cuts the curve into stretches of about equal work.
  /// `targets` is null where the sources are their own.
  CurveCuts(Ranks& ranks, SharedSpace& space, const Sites& sources, const Sites* targets);

  /// Collective. Waits for `stream`.
  [[nodiscard]] OwnPoints share_out(Ranks& ranks, const Sites& given, const Device& device,
                                    Stream stream) const;

 private:
  [[nodiscard]] Cell key_of(const PointSite& site) const;

  const SharedSpace& space_;
  std::vector<Cell> cuts_;  ///< where each rank but the first begins
};

}  // namespace farfold::detail

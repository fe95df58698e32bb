// The points of one of FMM3D's calls.

#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

namespace farfold::fmm3d {

using Point = std::array<double, 3>;
using Points = std::span<const Point>;

/// FMM3D drops the pairs that are closer than 2^-51 of the box around all points. Here they are
/// moved onto each other, so that they add nothing.
class Sites {
 public:
  /// Calls with the points of a recent one share its result. Thread-safe.
  static std::shared_ptr<const Sites> of(Points sources, Points targets, std::int64_t& calls);

  Sites(Points sources, Points targets);

  [[nodiscard]] Points sources() const { return all().first(source_count_); }
  [[nodiscard]] Points targets() const { return all().subspan(source_count_); }

 private:
  [[nodiscard]] Points all() const { return merged_.empty() ? given_ : merged_; }
  [[nodiscard]] bool are(Points sources, Points targets) const;

  std::size_t source_count_;
  std::vector<Point> given_;   ///< the sources, then the targets
  std::vector<Point> merged_;  ///< empty if no point has moved
};

}  // namespace farfold::fmm3d
